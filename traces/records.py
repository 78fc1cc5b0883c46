"""The JSON objects of a file, however it was saved.

A file is JSON Lines, which is streamed, or else one or more documents. An array stands for its elements. Either may
be gzipped, in any Unicode encoding, with any line ending. What can't be read is counted, and the rest goes on.

Records stay bytes until a reader says which fields it wants, because most of a transcript was never sent.
"""

import gzip
import io
import json
import re
import zlib
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, BinaryIO, Self, cast

import msgspec

from pager.core.errors import UserError
from pager.core.plain import Json

_GZIP = b"\x1f\x8b"
_PADDING = " \t\r\n\0\ufeff"  # a crash leaves zeros behind, and joining files leaves byte order marks inside
_BETWEEN_OBJECTS = re.compile(r"[\s,\[\]]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_EXPORT_NOTICE = re.compile(rb"\AExporting session: \w+")  # some versions of opencode print it before the JSON
_LINES_TO_TELL = 5


class NotATrace(UserError):
    """A file can't be read as a trace. Other files are not affected."""

    @classmethod
    def because(cls, name: str, reason: str) -> Self:
        return cls(f"{name} is not a trace: {reason}.")

    @classmethod
    def too_deep(cls, name: str) -> Self:
        return cls.because(name, "a message in it is nested too deeply")


def records(name: str, file: BinaryIO, warnings: Counter[str]) -> Iterator[bytes]:
    """The JSON text of each record, which may yet turn out to be broken."""
    lines = _lines(file, warnings)
    head = list(islice(lines, _LINES_TO_TELL))
    head[:1] = [_EXPORT_NOTICE.sub(b"", line) for line in head[:1]]
    opening = _text(b"".join(line[:100] for line in head))[:1]
    if not head:
        raise NotATrace.because(name, "its gzip data is damaged" if warnings else "it is empty")
    if opening != "[" and any(map(_is_record, head)):
        return chain(head, lines)
    if opening in ("{", "["):
        return _documents(name, _text(b"\n".join(chain(head, lines))), warnings)
    raise NotATrace.because(name, "it is not JSON, which would begin with { or [")


def decoded[T](records: Iterable[bytes], shape: type[T], warnings: Counter[str]) -> Iterator[T]:
    """Each record as a `shape`. The fields that it lacks are passed over, which is much faster than decoding them."""
    decode = msgspec.json.Decoder(shape, strict=False).decode
    for record in records:
        try:
            yield decode(record)
        except (ValueError, RecursionError):
            if (mended := _mended(_text(record), warnings)) is None:
                warnings["broken lines skipped"] += 1
            elif (value := shaped(mended, shape, warnings)) is not None:
                yield value


def objects(records: Iterable[bytes], warnings: Counter[str]) -> Iterator[Json]:
    return decoded(records, dict, warnings)


def shaped[T](value: object, shape: type[T], warnings: Counter[str]) -> T | None:
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError:
        warnings["malformed records skipped"] += 1
        return None


def unquoted(value: object) -> Json:
    """An object that may have been stored as a string of JSON. Empty if it is none."""
    if isinstance(value, str):
        return next(objects([value.encode()], Counter()), {})
    return value if isinstance(value, dict) else {}


def dig(value: Any, *keys: str) -> Any:
    """What nested objects hold under `keys`, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def digest(value: object) -> int:
    """The same for equal JSON values, within one process."""
    return hash(msgspec.json.encode(value, order="sorted"))


def unpacked(file: BinaryIO) -> BinaryIO:
    """The file itself, unless it is gzipped."""
    return cast(BinaryIO, gzip.GzipFile(fileobj=file)) if _start(file).startswith(_GZIP) else file


def _lines(file: BinaryIO, warnings: Counter[str]) -> Iterator[bytes]:
    """In UTF-8, and without the blank ones."""
    try:
        stream = unpacked(file)
        encoding = json.detect_encoding(_start(stream))
        stream.read(len(BOM_UTF8) if encoding == "utf-8-sig" else 0)
        lines: Iterable[bytes] = stream
        if not encoding.startswith("utf-8"):
            lines = map(str.encode, io.TextIOWrapper(stream, encoding, "replace"))
        for line in lines:
            if b"\r" in line:
                yield from filter(bytes.strip, line.splitlines())
            elif not line.isspace():
                yield line
    except (EOFError, zlib.error, gzip.BadGzipFile):
        warnings["damaged gzip files read in part"] += 1


def _start(file: BinaryIO) -> bytes:
    start = file.read(4)
    file.seek(0)
    return start


def _text(data: bytes) -> str:
    """Bytes that are no UTF-8 become surrogates, and so get counted when they are mended."""
    return data.decode(errors="surrogateescape").strip(_PADDING)


def _is_record(line: bytes) -> bool:
    """Objects inside an indented document don't start their line."""
    return not line[:1].isspace() and any(objects([line], Counter()))


def _documents(name: str, text: str, warnings: Counter[str]) -> Iterator[bytes]:
    """Elements are found one by one, so a torn array yields all that it has."""
    decoder, position, found = json.JSONDecoder(), 0, False
    while (gap := _BETWEEN_OBJECTS.match(text, position)) and gap.end() < len(text):
        try:
            value, position = decoder.raw_decode(text, gap.end())
        except (ValueError, RecursionError) as error:
            if not found:
                detail = error.msg.removesuffix(" at") if isinstance(error, json.JSONDecodeError) else error
                raise NotATrace.because(name, f"its JSON is broken or cut off ({detail})") from error
            warnings["broken documents read in part"] += 1
            return
        if isinstance(value, dict):
            found = True
            yield text[gap.end() : position].encode(errors="surrogateescape")


def _mended(text: str, warnings: Counter[str]) -> Json | None:
    """Clients cut text in the middle of an emoji. The half that is left can't be encoded, so nothing could use it."""
    try:
        mended, count = _SURROGATE.subn("\ufffd", json.dumps(json.loads(text), ensure_ascii=False))
        value = json.loads(mended)
    except (ValueError, RecursionError):
        return None
    if count:
        warnings["records with invalid characters mended"] += 1
    return value if isinstance(value, dict) else None
