"""Reading messages and their blocks. Whatever is not listed here is opaque, and its exchange never leaves."""

from collections.abc import Buffer
from typing import Any

from pager.core import sizes
from pager.core.cache import FIVE_MINUTES, ONE_HOUR
from pager.core.history import Block, Kind, Message, digest
from pager.dialects import rawjson
from pager.dialects.base import Undecodable
from pager.dialects.reading import Json, strings_in, wire_tokens

_FIELDS = {
    "text": {"type", "text"},
    "tool_use": {"type", "id", "name", "input", "caller"},
    "tool_result": {"type", "tool_use_id", "content", "is_error"},
    "image": {"type", "source"},
    "document": {"type", "source", "title", "context"},
}
_DIRECT = {"type": "direct"}


def marker_ttl(marker: Any) -> int:
    """The time to live of a `cache_control` value; 0 for none."""
    if not isinstance(marker, dict):
        return 0
    return ONE_HOUR if marker.get("ttl") == "1h" else FIVE_MINUTES


def read_message(wire: bytes, image_limit: int) -> Message:
    fields = rawjson.members(wire)
    role = rawjson.load(fields.get("role", b"null"))
    if role not in ("user", "assistant", "system"):
        raise Undecodable("a message has no role that we know")
    blocks = tuple([read_block(part, image_limit) for part in content_parts(fields.get("content", b"[]"))])
    return Message(role, blocks, wire, opaque=len(fields) > 2)


def content_parts(content: Buffer) -> list[Buffer]:
    """The blocks of a message's content or of the system prompt, either of which may be a plain string."""
    if bytes(memoryview(content)[:1]) == b'"':
        return [b'{"type":"text","text":%b}' % bytes(content)]
    return rawjson.items(content)


def read_block(wire: Buffer, image_limit: int, *, in_result: bool = False) -> Block:
    block, markers = _load(wire)
    kind = block.get("type")
    opaque = not isinstance(kind, str) or not block.keys() <= _FIELDS.get(kind, set())
    match block:
        case {"type": "text", "text": str(text)}:
            return Block(
                Kind.TEXT, wire, _digest(block), sizes.text_tokens(text) + 2, text, markers=markers, opaque=opaque
            )
        case {"type": "thinking" | "redacted_thinking"}:
            tokens = sizes.thinking_tokens(str(block.get("thinking", "")), str(block.get("signature") or block))
            return Block(Kind.THINKING, wire, _digest(block), tokens)
        case {"type": "tool_use", "id": str(call_id), "name": str(tool), "input": dict(arguments)} if (
            call_id.isprintable()
        ):
            strings, shallow = strings_in(arguments)
            text = "\n".join(strings)
            if block.get("caller") == _DIRECT:
                del block["caller"]
            return Block(
                Kind.TOOL_CALL,
                wire,
                _digest(block),
                sizes.CALL_OVERHEAD + sizes.text_tokens(text),
                text,
                call_id,
                tool,
                arguments if shallow else {},
                markers=markers,
                opaque=opaque or "caller" in block or not shallow,
            )
        case {"type": "tool_result", "tool_use_id": str()} if not in_result:
            return _read_result(block, wire, markers, opaque, image_limit)
        case {"type": "image" | "document", "source": dict(source)}:
            tokens = _media_tokens(block["type"], source, image_limit)
            return Block(Kind.MEDIA, wire, _digest(block), tokens, markers=markers, opaque=opaque)
        case {"type": "tool_reference", "tool_name": str(tool)} if in_result:
            return Block(Kind.OTHER, wire, _digest(block), wire_tokens(wire), tool=tool, markers=markers, opaque=True)
    return Block(Kind.OTHER, wire, _digest(block), wire_tokens(wire), markers=markers, opaque=True)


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


def _read_result(block: Json, wire: Buffer, markers: tuple[int, ...], opaque: bool, image_limit: int) -> Block:
    content = block.pop("content", "")
    error = bool(block.pop("is_error", False))
    parts: list[Block] = []
    if isinstance(content, list):
        wires = rawjson.items(rawjson.members(wire)["content"])
        parts = [read_block(part, image_limit, in_result=True) for part in wires]
        text = "\n".join([part.text for part in parts if part.kind is Kind.TEXT])
    else:
        text, opaque = str(content), opaque or not isinstance(content, str)
    others = [part for part in parts if part.kind is not Kind.TEXT]
    return Block(
        Kind.RESULT,
        wire,
        digest(_digest(block), text, bytes(error), *[part.digest for part in others]),
        sizes.CALL_OVERHEAD + sizes.text_tokens(text) + sum([part.tokens for part in others]),
        text,
        block["tool_use_id"],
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
    ttl = marker_ttl(block.pop("cache_control", None))
    return {key: value for key, value in block.items() if value is not None}, (ttl,) if ttl else ()


def _digest(block: Json) -> bytes:
    return digest(rawjson.dump(block, sort=True))


def _media_tokens(kind: str, source: Json, image_limit: int) -> int:
    data = str(source.get("data", ""))
    if kind == "image":
        return sizes.image_tokens(data, image_limit)
    return sizes.text_tokens(data) if source.get("type") == "text" else sizes.document_tokens(data)
