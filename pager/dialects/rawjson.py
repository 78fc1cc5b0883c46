"""Taking JSON apart and putting it together again, while each part keeps its bytes."""

import json
import re
from collections.abc import Buffer, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from pager.dialects.base import Undecodable

_ANY = msgspec.json.Decoder()
_PLAIN, _SORTED = msgspec.json.Encoder(), msgspec.json.Encoder(order="sorted")
_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ITEMS = msgspec.json.Decoder(list[msgspec.Raw])
# Clients cut strings in the middle of surrogate pairs, which msgspec refuses even where it only skips. So the escapes
# are hidden behind bytes that UTF-8 never holds, and brought back in the parts.
_MASKS = ((b"\\ud", b"\\n\xff"), (b"\\uD", b"\\n\xfe"))
_BROKEN_ESCAPE = re.compile(rb"\\u[dD](?![0-9a-fA-F]{3})")  # which a mask would hide


def members(data: Buffer) -> dict[str, Buffer]:
    try:
        return {**_MEMBERS.decode(data)}
    except (ValueError, RecursionError):
        return {key: _unmask(value) for key, value in _decode_masked(_MEMBERS, data).items()}


def items(data: Buffer) -> list[Buffer]:
    try:
        return [*_ITEMS.decode(data)]
    except (ValueError, RecursionError):
        return [_unmask(item) for item in _decode_masked(_ITEMS, data)]


def load(data: Buffer) -> Any:
    try:
        return _ANY.decode(data)
    except (ValueError, RecursionError):
        try:
            return json.loads(bytes(data).decode(), parse_int=_integer)
        except (ValueError, RecursionError) as error:
            raise Undecodable("it is not JSON in UTF-8, or is nested too deeply") from error


def strings(data: Buffer) -> Iterator[str]:
    """Every key, string and number in some JSON, unescaped. Where a tool call's arguments are a string, theirs too."""
    pending = [load(data)]
    while pending:
        value = pending.pop()
        if isinstance(value, str | int | float):
            yield str(value)
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            pending += [*value, *value.values()]
            if isinstance(arguments := value.get("arguments"), str):
                with suppress(Undecodable):
                    pending.append(load(arguments.encode(errors="replace")))


def dump(value: Any, *, sort: bool = False) -> bytes:
    try:
        return (_SORTED if sort else _PLAIN).encode(value)
    except UnicodeEncodeError:
        return json.dumps(value, sort_keys=sort, separators=(",", ":")).encode()


def array(parts: Iterable[Buffer]) -> bytes:
    return b"[%b]" % b",".join(parts)


def record(parts: Mapping[str, Buffer]) -> bytes:
    pieces: list[Buffer] = []
    for key, value in parts.items():
        pieces += (b",", dump(key), b":", value)
    return b"".join([b"{", *pieces[1:], b"}"])


def _integer(digits: str) -> int | str:
    """Python refuses to convert thousands of digits, and JSON allows them."""
    return int(digits) if len(digits) < 100 else digits


def _decode_masked[T](decoder: msgspec.json.Decoder[T], data: Buffer) -> T:
    masked = bytes(data)
    if b"\xff" in masked or b"\xfe" in masked:
        raise Undecodable("it is not UTF-8")
    if _BROKEN_ESCAPE.search(masked.replace(b"\\\\", b"__")):
        raise Undecodable("it is not JSON")
    for escape, mask in _MASKS:
        masked = masked.replace(escape, mask)
    try:
        return decoder.decode(masked)
    except (ValueError, RecursionError) as error:
        raise Undecodable("it is not JSON of the expected shape") from error


def _unmask(part: Buffer) -> bytes:
    data = bytes(part)
    for escape, mask in _MASKS:
        data = data.replace(mask, escape)
    return data
