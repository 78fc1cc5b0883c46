"""Reading a request's body. The work follows what is new in it: the rest was read one call ago."""

import re
from collections.abc import Buffer, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pager.core.events import NO_TOOLS
from pager.core.history import Block, Caller, Link, Purpose, Request, chain, digest
from pager.core.models import Models
from pager.dialects import rawjson
from pager.dialects.base import Undecodable, Unpageable
from pager.dialects.limits import MAX_MESSAGES, MAX_NAME
from pager.dialects.messages.blocks import content_parts, marker_ttl, read_block, read_message, read_tool
from pager.dialects.prefix import members_beside
from pager.dialects.reading import member

ATTRIBUTION = "x-anthropic-billing-header"  # a system block that the API takes out of the prompt
_CLIENT_RUN = ("bash", "text_editor", "computer", "memory")  # tools that the API defines and the client runs
_SPOILING = ("tool_choice", "thinking", "output_config", "speed")  # a change of one of these spoils the cache
_PRUNING = re.compile(rb'"(?:clear_tool_uses|compact)_')


def read_request(body: bytes, caller: Caller, earlier: Request | None, models: Models) -> Request:
    known = earlier.history if earlier else ()
    declared = bytes(earlier.envelope.get("tools", b"")) if earlier else b""
    envelope, shared = members_beside(body, "messages", [link.message.wire for link in known], "tools", declared)
    if member(envelope, "thread"):
        raise Unpageable("the history is in a message thread on the server")
    model = caller.model or member(envelope, "model")
    if not isinstance(model, str) or "messages" not in envelope:
        raise Undecodable("it has no model or no messages")
    if len(model) > MAX_NAME:
        raise Undecodable("its model's name is too long")
    model = caller.model_prefix + model
    tools = _read_tools(envelope, earlier)
    if earlier and earlier.model != model:
        return read_request(body, caller, None, models)  # images have another size
    image_limit = models[model].image_tokens
    history = _read_history(envelope["messages"], known[:shared], image_limit)
    if caller.purpose is Purpose.MAIN and member(envelope, "compaction"):
        caller = replace(caller, purpose=Purpose.SIDE)
    if betas := envelope.get("anthropic_beta"):  # Bedrock reads them there, and not in a header
        caller = replace(caller, betas=caller.betas + str(betas, "utf-8", "replace"))
    max_output = member(envelope, "max_tokens")
    system = _read_system(envelope, earlier.system if earlier else (), image_limit)
    return Request(
        model,
        tools,
        system,
        history,
        caller,
        guarded=member(envelope, "safeguards") is not None,
        forced=_type_of(envelope, "tool_choice") in ("any", "tool"),
        manual_thinking=_type_of(envelope, "thinking") == "enabled",
        pruned=bool(_PRUNING.search(envelope.get("context_management", b""))),
        auto_marker=marker_ttl(member(envelope, "cache_control")),
        max_output=max_output if isinstance(max_output, int) else 0,
        shared=earlier.shared if earlier and earlier.system == system else _shared_blocks(system),
        settings=digest(*[bytes(envelope.get(key, b"")) for key in _SPOILING]),
        # Without the messages, and copied, so that a request kept for the next one doesn't keep its whole body.
        envelope={key: b"" if key == "messages" else bytes(value) for key, value in envelope.items()},
    )


def is_attribution(block: Block) -> bool:
    return block.text.startswith(ATTRIBUTION)


def client_runs_any(tools: Sequence[Block]) -> bool:
    """Whether the client runs one of these tools. If not, it could not answer a call of ours either."""
    return any(not tool.opaque or str(rawjson.load(tool.wire)["type"]).startswith(_CLIENT_RUN) for tool in tools)


def _type_of(envelope: Mapping[str, Buffer], key: str) -> Any:
    value = member(envelope, key)
    return value.get("type") if isinstance(value, dict) else None


def _read_tools(envelope: Mapping[str, Buffer], earlier: Request | None) -> tuple[Block, ...]:
    wire = bytes(envelope.get("tools", b"null"))
    if earlier and earlier.envelope.get("tools") == wire:
        return earlier.tools
    tools = () if wire == b"null" else tuple([read_tool(part) for part in rawjson.items(wire)])
    if not client_runs_any(tools):
        raise Unpageable(NO_TOOLS)
    return tools


def _read_system(envelope: Mapping[str, Buffer], earlier: Sequence[Block], image_limit: int) -> tuple[Block, ...]:
    wire = bytes(envelope.get("system", b"null"))
    blocks = []
    for part in map(bytes, [] if wire == b"null" else content_parts(wire)):
        block = next((known for known in earlier if known.wire == part), None) or read_block(part, image_limit)
        if not is_attribution(block):
            blocks.append(block)
    return tuple(blocks)


def _shared_blocks(system: Sequence[Block]) -> int:
    """Claude Code gives the scope "global" to the marker that ends what all its users send."""
    for count, block in enumerate(system, 1):
        match rawjson.load(block.wire) if block.markers else None:
            case {"cache_control": {"scope": "global"}}:
                return count
    return 0


def _read_history(array: Buffer, shared: Sequence[Link], image_limit: int) -> list[Link]:
    """`array` holds the messages that follow `shared`."""
    if bytes(memoryview(array)[:1]) != b"[":
        raise Undecodable("its messages are not a list")
    history, added = list(shared), rawjson.items(array)
    if len(history) + len(added) > MAX_MESSAGES:
        raise Undecodable(f"it has more than {MAX_MESSAGES:,} messages")
    for wire in added:
        chain(history, read_message(bytes(wire), image_limit))
    if not history:
        raise Undecodable("it has no messages")
    return history
