"""What the items of both APIs are made of: text and media, a call's arguments, a result's content."""

from collections.abc import Buffer, Sequence, Set
from contextlib import suppress
from typing import Any

from pager.core import sizes, traits
from pager.core.history import Block, Kind, digest
from pager.dialects import rawjson
from pager.dialects.base import Undecodable
from pager.dialects.reading import Json, strings_in, wire_tokens

TEXT_PARTS = ("text", "input_text", "output_text")
MEDIA_PARTS = ("input_image", "input_file", "image_url", "file")
_TEXT_FIELDS = {"type", "text", "parsed"}  # the SDK adds the last
_MARKERS = ("prompt_cache_breakpoint", "cache_control")  # OpenAI's and OpenRouter's. They move from call to call
_IMAGE_TOKENS = 2500  # at most
_FRAME = 4  # tokens around a message


def load_object(wire: Buffer) -> Json:
    """Without its cache marker, and without the null and empty fields that SDKs send for what is absent."""
    fields = rawjson.load(wire)
    if not isinstance(fields, dict):
        raise Undecodable("an item is not an object")
    return {key: value for key, value in fields.items() if value is not None and value != [] and key not in _MARKERS}


def other(wire: Buffer, fields: Json) -> Block:
    return Block(Kind.OTHER, wire, meaning(fields), wire_tokens(wire), opaque=True)


def meaning(*values: Any) -> bytes:
    return digest(rawjson.dump(values, sort=True))


def read_part(wire: Buffer) -> Block:
    part = load_object(wire)
    kind, text = part.get("type"), part.get("text")
    if kind in TEXT_PARTS and isinstance(text, str):
        return Block(
            Kind.TEXT, wire, digest(text), sizes.text_tokens(text), text, opaque=bool(part.keys() - _TEXT_FIELDS)
        )
    if kind in MEDIA_PARTS:
        return Block(Kind.MEDIA, wire, meaning(part), _media_tokens(part))
    return other(wire, part)


def text_part(text: str) -> Block:
    return read_part(rawjson.dump({"type": "text", "text": text}))


def read_content(wire: Buffer, item: Json, key: str) -> tuple[str, list[Block], bool]:
    """The text under `key`, which is a string or a list of parts; the other parts; and whether any is unknown."""
    content = item.get(key, "")
    if isinstance(content, str):
        return content, [], False
    if not isinstance(content, list) or not all(isinstance(part, dict) for part in content):
        return rawjson.dump(content).decode(), [], True
    parts = [read_part(part) for part in rawjson.items(rawjson.members(wire)[key])]
    text = "\n".join([part.text for part in parts if part.kind is Kind.TEXT])
    return text, [part for part in parts if part.kind is not Kind.TEXT], any(part.opaque for part in parts)


def read_speech(wire: Buffer, item: Json, known: Set[str]) -> Block:
    """A whole message as one block."""
    text, others, opaque = read_content(wire, item, "content")
    return Block(
        Kind.TEXT,
        wire,
        digest(str(item.get("role")), text, *[part.digest for part in others]),
        _FRAME + sizes.text_tokens(text) + sum([part.tokens for part in others]),
        text,
        opaque=opaque or not item.keys() <= known,
    )


def parse_arguments(arguments: Any) -> Json:
    """They come as JSON in a string, which a model can get wrong. A few servers take an object instead."""
    parsed = arguments
    if isinstance(arguments, str):
        with suppress(Undecodable):
            parsed = rawjson.load(arguments.encode(errors="surrogatepass"))
    return parsed if isinstance(parsed, dict) else {"arguments": arguments}


def call_block(wire: Buffer, call_id: str, tool: str, arguments: Json, *, opaque: bool) -> Block:
    strings, shallow = strings_in(arguments)
    text = "\n".join(strings)
    return Block(
        Kind.TOOL_CALL,
        wire,
        meaning(call_id, tool, arguments if shallow else text),
        sizes.CALL_OVERHEAD + sizes.text_tokens(text),
        text,
        call_id,
        tool,
        arguments if shallow else {},
        opaque=opaque or not shallow or not call_id.isprintable(),
    )


def result_block(
    wire: Buffer, call_id: str, text: str, others: Sequence[Block] = (), *, opaque: bool, error: bool = False
) -> Block:
    """These APIs have no flag for a failure, so the client's wording tells."""
    return Block(
        Kind.RESULT,
        wire,
        digest(call_id, text, *[part.digest for part in others]),
        sizes.CALL_OVERHEAD + sizes.text_tokens(text) + sum([part.tokens for part in others]),
        text,
        call_id,
        error=error or bool(traits.FAILED.match(text)),
        media=tuple([part for part in others if part.kind is Kind.MEDIA]),
        opaque=opaque,
    )


def write_content(parts: Sequence[Block], text_type: str) -> bytes:
    if all(part.kind is Kind.TEXT for part in parts):
        return rawjson.dump("".join([part.text for part in parts]))
    return rawjson.array(
        [rawjson.dump({"type": text_type, "text": p.text}) if p.kind is Kind.TEXT else p.wire for p in parts]
    )


def _media_tokens(part: Json) -> int:
    match part:
        case {"image_url": str(url)} | {"image_url": {"url": str(url)}}:
            return sizes.image_tokens(url.partition(";base64,")[2], _IMAGE_TOKENS)
        case {"file_data": str(data)} | {"file": {"file_data": str(data)}}:
            return sizes.document_tokens(data)
    return sizes.document_tokens("")
