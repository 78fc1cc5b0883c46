"""Reading the usage or the error from a copy of a response."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pager.core.cache import Iteration, Usage
from pager.dialects import rawjson
from pager.dialects.base import Reply, Undecodable
from pager.dialects.limits import MAX_NAME
from pager.dialects.reading import hits_at_top, said, token_count

# In a JSON string these quotes would be escaped, so the model's own text can't match.
_TELLING_EVENT = re.compile(rb'^data:(.*"(?:usage|error|content_block)"\s*:.*)$', re.MULTILINE)
_EVENT = re.compile(rb"^data:(.*)$", re.MULTILINE)
_REPLYING = ("message", "fallback_message")  # the iterations that write the reply


def read_reply(body: bytes) -> Reply:
    plain = body.lstrip()[:1] == b"{"
    counts: dict[str, Any] = {}
    model = error = reason = ""
    blocks: list[Any] = []
    for data in [body] if plain else _TELLING_EVENT.findall(body):
        try:
            event = rawjson.load(data)
        except Undecodable:
            continue  # cut short
        reason = _miss_reason(event) or reason
        match event:
            case {"error": {"message": str(message)}}:
                error = message
            case {"message": {"usage": dict(stated)} as whole} | ({"usage": dict(stated)} as whole):
                # Later events restate totals; they don't add to them.
                counts |= {key: value for key, value in stated.items() if value is not None}
                model = str(whole.get("model", model))[:MAX_NAME]
                blocks += content if isinstance(content := whole.get("content"), list) else []
            case {"content_block": block}:
                blocks.append(block)
    tools = [str(b.get("name")) for b in blocks if isinstance(b, dict) and b.get("type") == "tool_use"]
    looped = any(isinstance(b, dict) and str(b.get("type")).endswith("_tool_result") for b in blocks)
    usage = read_usage(counts) if counts else None
    unsplit = bool(usage and usage.written) and "cache_creation" not in counts
    reply = Reply(
        usage,
        model,
        error,
        tuple(tools),
        looped,
        unsplit=unsplit,
        miss_reason=reason,
        fast=counts.get("speed") == "fast",
    )
    return _by_iterations(reply, counts.get("iterations"))


def read_usage(usage: dict[str, Any]) -> Usage:
    written = token_count(usage, "cache_creation_input_tokens")
    long = min(written, token_count(usage.get("cache_creation"), "ephemeral_1h_input_tokens"))
    uncached, read = token_count(usage, "input_tokens"), token_count(usage, "cache_read_input_tokens")
    if not read:  # a gateway in front of another API may pass its count on, which the input includes
        read = hits_at_top(usage) or token_count(usage.get("prompt_tokens_details"), "cached_tokens")
        uncached = uncached - read if uncached >= read else uncached
    return Usage(uncached, read, written - long, long, token_count(usage, "output_tokens"))


def _by_iterations(reply: Reply, listed: Any) -> Reply:
    """The usage at the top sums the model's own iterations, and lacks those of an advisor or a compaction."""
    entries = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    iterations = [each for each in entries if read_usage(each).context]
    own = next((each for each in iterations if each.get("type", "message") in _REPLYING), None)
    rest = [each for each in iterations if each is not own]
    if not rest:
        return reply
    further = tuple([Iteration(str(each.get("model") or "")[:MAX_NAME], read_usage(each)) for each in rest])
    if own is None:
        return replace(reply, looped=True, further=further)
    usage = read_usage(own)
    unsplit = bool(usage.written) and not own.get("cache_creation")
    # After a compaction the model read a summary, and not the prompt that we sent.
    return replace(reply, usage=usage, looped=own is not iterations[0], further=further, unsplit=unsplit)


def _miss_reason(event: Any) -> str:
    """It comes with the message, or in a stream perhaps only with its last delta."""
    match event:
        case {"diagnostics": {"cache_miss_reason": {"type": str(reason)}}}:
            return reason[:MAX_NAME]
        case {"message": dict(inner)} | {"delta": dict(inner)} if "diagnostics" in inner:
            return _miss_reason({"diagnostics": inner["diagnostics"]})
    return ""


def whole_reply(body: bytes) -> bytes:
    """The message or the error that a stream amounts to. Empty if it was cut short."""
    if body.lstrip()[:1] == b"{":
        return rawjson.dump(rawjson.load(body))
    message: dict[str, Any] = {}
    content: list[dict[str, Any]] = []
    for data in _EVENT.findall(body):
        match rawjson.load(data):
            case {"type": "error"} as error:
                return rawjson.dump(error)
            case {"type": "message_start", "message": dict(start)}:
                message = start | {"content": content}
            case {"type": "content_block_start", "content_block": dict(block)}:
                content.append(block)
            case {"type": "content_block_delta", "delta": dict(delta)} if content:
                _extend(content[-1], delta)
            case {"type": "content_block_stop"} if content:
                if arguments := content[-1].pop("partial_json", ""):
                    with suppress(Undecodable):  # the model ran out of tokens
                        content[-1]["input"] = rawjson.load(arguments.encode(errors="replace"))
            case {"type": "message_delta", "delta": dict(delta)} as event:
                counts = {key: value for key, value in (event.get("usage") or {}).items() if value is not None}
                message |= delta | {"usage": (message.get("usage") or {}) | counts}
            case {"type": "message_stop"}:
                return rawjson.dump(message)
    return b""


def read_answer(body: bytes) -> str:
    return said(rawjson.load(whole_reply(body) or b"{}").get("content"))


def _extend(block: dict[str, Any], delta: dict[str, Any]) -> None:
    for key, value in delta.items():
        if key == "citation":
            block["citations"] = [*(block.get("citations") or ()), value]
        elif key not in ("type", "estimated_tokens"):  # a sign of progress, and no part of the block
            block[key] = (block.get(key) or "") + value if isinstance(value, str) else value
