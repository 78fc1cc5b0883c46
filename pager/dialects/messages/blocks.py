"""Reading messages and their blocks. Whatever is not listed here is opaque, and its exchange never leaves."""

from collections.abc import Buffer, Sequence
from typing import Any

import msgspec

from pager.core import sizes
from pager.core.cache import FIVE_MINUTES, ONE_HOUR
from pager.core.history import Block, Kind, Message, Role, digest
from pager.dialects import rawjson
from pager.dialects.base import Undecodable
from pager.dialects.reading import Json, strings_in, text_of_page, wire_tokens

_FIELDS = {
    "text": {"type", "text"},
    "tool_use": {"type", "id", "name", "input", "caller"},
    "tool_result": {"type", "tool_use_id", "content", "is_error"},
    "image": {"type", "source"},
    "document": {"type", "source", "title", "context"},
}
_NO_FIELDS: set[str] = set()
_DIRECT = {"type": "direct"}


class _UsualMessage(msgspec.Struct, forbid_unknown_fields=True):
    """The shape of nearly every message, which one pass over its bytes takes apart."""

    role: Role
    content: list[msgspec.Raw]


_USUAL_MESSAGE = msgspec.json.Decoder(_UsualMessage)


def marker_ttl(marker: Any) -> int:
    """The time to live of a `cache_control` value; 0 for none."""
    if not isinstance(marker, dict):
        return 0
    return ONE_HOUR if marker.get("ttl") == "1h" else FIVE_MINUTES


def read_message(wire: bytes, image_limit: int) -> Message:
    parts: Sequence[Buffer]
    try:
        usual = _USUAL_MESSAGE.decode(wire)
        role, parts, opaque = usual.role, usual.content, False
    except (ValueError, RecursionError):
        role, parts, opaque = _take_apart(wire)
    return Message(role, tuple([read_block(part, image_limit) for part in parts]), wire, opaque)


def content_parts(content: Buffer) -> list[Buffer]:
    """The blocks of a message's content or of the system prompt, either of which may be a plain string."""
    if bytes(memoryview(content)[:1]) == b'"':
        return [b'{"type":"text","text":%b}' % bytes(content)]
    return rawjson.items(content)


def read_block(wire: Buffer, image_limit: int, *, in_result: bool = False) -> Block:
    block, markers = _load(wire)
    kind = block.get("type")
    opaque = not isinstance(kind, str) or not block.keys() <= _FIELDS.get(kind, _NO_FIELDS)
    # Not `match`: each pattern for a mapping that is tried takes about as long as parsing the block.
    if kind == "text" and isinstance(text := block.get("text"), str):
        return Block(Kind.TEXT, wire, _digest(block), sizes.text_tokens(text) + 2, text, markers=markers, opaque=opaque)
    if kind == "tool_result" and isinstance(block.get("tool_use_id"), str) and not in_result:
        return _read_result(block, wire, markers, opaque, image_limit)
    if kind == "tool_use" and _is_tool_call(block):
        return _read_tool_call(block, wire, markers, opaque)
    if kind in ("thinking", "redacted_thinking"):
        tokens = sizes.thinking_tokens(str(block.get("thinking", "")), str(block.get("signature") or block))
        return Block(Kind.THINKING, wire, _digest(block), tokens)
    if kind in ("image", "document") and isinstance(source := block.get("source"), dict):
        tokens = _media_tokens(block["type"], source, image_limit)
        return Block(Kind.MEDIA, wire, _digest(block), tokens, markers=markers, opaque=opaque)
    if kind == "tool_reference" and isinstance(tool := block.get("tool_name"), str) and in_result:
        return Block(Kind.OTHER, wire, _digest(block), wire_tokens(wire), tool=tool, markers=markers, opaque=True)
    return Block(Kind.OTHER, wire, _digest(block), wire_tokens(wire), markers=markers, opaque=True)


def page_text(wire: bytes) -> str | None:
    """The text of a tool call or a result, without the digest and the size that `read_block` would work out."""
    block = rawjson.load(wire)
    kind = block.get("type") if isinstance(block, dict) else None
    if kind in ("text", "image", "document"):
        return None
    if kind == "tool_use" and _is_tool_call(block):
        return "\n".join(strings_in(block["input"])[0])
    if kind == "tool_result" and isinstance(block.get("tool_use_id"), str) and isinstance(block.get("content"), str):
        return str(block["content"])
    return text_of_page(read_block(wire, image_limit=0))


def read_tool(wire: Buffer) -> Block:
    tool, markers = _load(wire)
    return Block(
        Kind.TOOL,
        wire,
        _digest(tool),
        wire_tokens(wire),
        tool=str(tool.get("name", "")),
        markers=markers,
        opaque=tool.get("type", "custom") != "custom",
        deferred=bool(tool.get("defer_loading")),
    )


def _take_apart(wire: bytes) -> tuple[Role, list[Buffer], bool]:
    """Any message's role and blocks, and whether it has other fields."""
    fields = rawjson.members(wire)
    role = rawjson.load(fields.get("role", b"null"))
    if role not in ("user", "assistant", "system"):
        raise Undecodable("a message has no role that we know")
    return role, content_parts(fields.get("content", b"[]")), len(fields) > 2


def _is_tool_call(block: Json) -> bool:
    call_id = block.get("id")
    has_id = isinstance(call_id, str) and call_id.isprintable()
    return has_id and isinstance(block.get("name"), str) and isinstance(block.get("input"), dict)


def _read_tool_call(block: Json, wire: Buffer, markers: tuple[int, ...], opaque: bool) -> Block:
    strings, shallow = strings_in(block["input"])
    text = "\n".join(strings)
    if block.get("caller") == _DIRECT:
        del block["caller"]
    return Block(
        Kind.TOOL_CALL,
        wire,
        _digest(block),
        sizes.CALL_OVERHEAD + sizes.text_tokens(text),
        text,
        block["id"],
        block["name"],
        block["input"] if shallow else {},
        markers=markers,
        opaque=opaque or "caller" in block or not shallow,
    )


def _read_result(block: Json, wire: Buffer, markers: tuple[int, ...], opaque: bool, image_limit: int) -> Block:
    content, call_id = block.pop("content", ""), block["tool_use_id"]
    error = bool(block.pop("is_error", False))
    if not isinstance(content, list):
        text, opaque = str(content), opaque or not isinstance(content, str)
        meaning, tokens = digest(_digest(block), text, bytes(error)), sizes.CALL_OVERHEAD + sizes.text_tokens(text)
        return Block(Kind.RESULT, wire, meaning, tokens, text, call_id, error=error, markers=markers, opaque=opaque)
    parts = [read_block(part, image_limit, in_result=True) for part in rawjson.items(rawjson.members(wire)["content"])]
    text = "\n".join([part.text for part in parts if part.kind is Kind.TEXT])
    others = [part for part in parts if part.kind is not Kind.TEXT]
    return Block(
        Kind.RESULT,
        wire,
        digest(_digest(block), text, bytes(error), *[part.digest for part in others]),
        sizes.CALL_OVERHEAD + sizes.text_tokens(text) + sum([part.tokens for part in others]),
        text,
        call_id,
        error=error,
        media=tuple([part for part in others if part.kind is Kind.MEDIA]),
        references=tuple([part.tool for part in others if part.kind is Kind.OTHER and part.tool]),
        markers=(*[ttl for part in parts for ttl in part.markers], *markers),
        opaque=opaque or any(part.opaque or part.kind not in (Kind.TEXT, Kind.MEDIA) for part in parts),
    )


def _load(wire: Buffer) -> tuple[Json, tuple[int, ...]]:
    """A block without its marker and its null fields, which SDKs send for what is absent; and the marker."""
    block = rawjson.load(wire)
    if not isinstance(block, dict):
        raise Undecodable("a block is not an object")
    if None in block.values():
        block = {key: value for key, value in block.items() if value is not None}
    if "cache_control" in block and (ttl := marker_ttl(block.pop("cache_control"))):
        return block, (ttl,)
    return block, ()


def _digest(block: Json) -> bytes:
    return digest(rawjson.dump(block, sort=True))


def _media_tokens(kind: str, source: Json, image_limit: int) -> int:
    data = str(source.get("data", ""))
    if kind == "image":
        return sizes.image_tokens(data, image_limit)
    return sizes.text_tokens(data) if source.get("type") == "text" else sizes.document_tokens(data)
