"""Reading the items of the Responses API. Each is one block. Whatever is not listed here is opaque."""

from collections.abc import Buffer
from typing import Any

from pager.core import sizes
from pager.core.history import Block, Kind
from pager.dialects import rawjson
from pager.dialects.openai.content import (
    MEDIA_PARTS,
    TEXT_PARTS,
    call_block,
    load_object,
    meaning,
    other,
    parse_arguments,
    read_content,
    read_part,
    read_speech,
    result_block,
)
from pager.dialects.openai.requests import Place
from pager.dialects.reading import Json

_BOOKKEEPING = {"type", "id", "status", "internal_chat_message_metadata_passthrough"}
_MESSAGE = _BOOKKEEPING | {"role", "content", "phase"}
_REASONING = _BOOKKEEPING | {"summary", "content", "encrypted_content"}
_PAIRED = {
    kind: _BOOKKEEPING | {"call_id", *fields}
    for kind, fields in {
        "function_call": ("name", "namespace", "arguments", "parsed_arguments"),
        "custom_tool_call": ("name", "namespace", "input"),
        "local_shell_call": ("action",),
        "shell_call": ("action",),
        "apply_patch_call": ("operation",),
        "function_call_output": ("output", "name", "namespace"),
        "custom_tool_call_output": ("output", "name"),
        "local_shell_call_output": ("output",),
        "shell_call_output": ("output", "max_output_length"),
        "apply_patch_call_output": ("output",),
    }.items()
}
_ORDINARY = {"caller": {"type": "direct"}, "async": False, "environment": {"type": "local"}}
_FROM_THE_CLIENT = (
    "additional_tools",
    "compaction",
    "compaction_trigger",
    "configuration_update",
    "current_time_reminder",
    "mcp_approval_response",
    "reasoning_deadline",
)
_NO_NAMESPACE = "functions"


def place_of(kind: str, role: str) -> Place:
    if kind in ("", "message") and role:
        return "reply" if role == "assistant" else "prompt" if role == "user" else "instruction"
    if kind in _FROM_THE_CLIENT:
        return "instruction"
    if kind == "reasoning" or kind.endswith("_call"):
        return "reply"
    return "results" if kind.endswith("_output") else "unknown"


def read_item(wire: Buffer) -> Block:
    item = load_object(wire)
    item = {key: value for key, value in item.items() if key not in _ORDINARY or value != _ORDINARY[key]}
    kind = str(item.get("type", "message"))
    call_id = item.get("call_id") or (item.get("id") if kind == "local_shell_call_output" else None)
    unknown = not item.keys() <= _PAIRED.get(kind, set())
    if kind == "message" and "role" in item:
        return read_speech(wire, item, _MESSAGE)
    if kind == "reasoning":
        said = "" if "encrypted_content" in item else str(item.get("content", ""))
        tokens = sizes.encrypted_tokens(str(item.get("encrypted_content", ""))) + sizes.text_tokens(said)
        return Block(Kind.THINKING, wire, meaning(item), tokens, opaque=not item.keys() <= _REASONING)
    if isinstance(call_id, str) and kind.endswith("_call"):
        return call_block(wire, call_id, tool_name(item), _arguments(item), opaque=unknown)
    if isinstance(call_id, str) and kind == "shell_call_output":
        return _read_shell_output(wire, call_id, item.get("output", []), unknown)
    if isinstance(call_id, str) and kind in _PAIRED:
        text, others, opaque = read_content(wire, item, "output")
        return result_block(wire, call_id, text, others, opaque=unknown or opaque, error=item.get("status") == "failed")
    if isinstance(call_id, str) and kind.endswith("_output"):
        block = other(wire, _gist(item))
        block.kind, block.call_id = Kind.RESULT, call_id
        return block
    return read_part(wire) if kind in TEXT_PARTS + MEDIA_PARTS else other(wire, _gist(item))


def tool_name(call: Json) -> str:
    """A namespace is joined to the name as in `mcp__server__tool`. A built-in tool is named by its type."""
    name = str(call.get("name") or str(call.get("type")).removesuffix("_call"))
    namespace = str(call.get("namespace") or _NO_NAMESPACE)
    return name if namespace == _NO_NAMESPACE else f"{namespace.removesuffix('__')}__{name}"


def _gist(item: Json) -> Json:
    return {key: value for key, value in item.items() if key == "type" or key not in _BOOKKEEPING}


def _arguments(call: Json) -> Json:
    match call:
        case {"arguments": arguments}:
            return parse_arguments(arguments)
        case {"action": dict(arguments)} | {"operation": dict(arguments)}:
            return arguments
    return {key: value for key, value in _gist(call).items() if key not in ("type", "call_id", "name", "namespace")}


def _read_shell_output(wire: Buffer, call_id: str, commands: Any, unknown: bool) -> Block:
    pieces, failed = [], False
    for command in commands if isinstance(commands, list) else [None]:
        match command:
            case {"stdout": str(out), "stderr": str(err), "outcome": dict(outcome), **more} if not more:
                pieces += [out, err]
                if outcome.get("exit_code") != 0:
                    pieces.append(rawjson.dump(outcome).decode())
                    failed = True
            case _:
                unknown = True
    return result_block(wire, call_id, "\n".join(filter(None, pieces)), opaque=unknown, error=failed)
