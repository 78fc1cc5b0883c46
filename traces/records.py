"""The JSON objects of a file, however it was saved.

A file is JSON Lines, which is streamed, or else one or more documents. An array stands for its elements. Either may
be gzipped, in any Unicode encoding, with any line ending. What can't be read is counted, and the rest goes on.
"""

import gzip
import io
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, BinaryIO, Self

import msgspec

from pager.errors import UserError
from traces.trace import Json

_GZIP = b"\x1f\x8b"
_PADDING = " \t\r\n\0\ufeff"  # a crash leaves zeros behind, and joining files leaves byte order marks inside
_BETWEEN_OBJECTS = re.compile(r"[\s,\[\]]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_LINES_TO_TELL = 5


class NotATrace(UserError):
    """A file can't be read as a trace. Other files are not affected."""

    @classmethod
    def because(cls, name: str, reason: str) -> Self:
        return cls(f"{name} is not a trace: {reason}.")


def records(name: str, file: BinaryIO, warnings: Counter[str]) -> Iterator[Json]:
    lines = _lines(file, warnings)
    head = list(islice(lines, _LINES_TO_TELL))
    opening = "".join(head).lstrip(_PADDING)[:1]
    if not opening:
        raise NotATrace.because(name, "its gzip data is damaged" if warnings else "it is empty")
    if opening != "[" and any(map(_is_record, head)):
        return _json_lines(chain(head, lines), warnings)
    if opening in "{[":
        return _documents(name, "".join(chain(head, lines)).strip(_PADDING), warnings)
    raise NotATrace.because(name, "it is not JSON")


def shaped[T](record: object, shape: type[T], warnings: Counter[str]) -> T | None:
    try:
        return msgspec.convert(record, shape, strict=False)
    except msgspec.ValidationError:
        warnings["malformed records skipped"] += 1
        return None


def unquoted(value: object) -> Json:
    """An object that may have been stored as a string of JSON. Empty if it is none."""
    if isinstance(value, str):
        try:
            value = _decode(value, Counter())
        except (ValueError, RecursionError):
            return {}
    return value if isinstance(value, dict) else {}


def dig(value: Any, *keys: str) -> Any:
    """What nested objects hold under `keys`, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _lines(file: BinaryIO, warnings: Counter[str]) -> Iterator[str]:
    try:
        stream = gzip.GzipFile(fileobj=file) if _start(file).startswith(_GZIP) else file
        encoding = json.detect_encoding(_start(stream))
        # Escaped bytes fail the fast decoder, and so get counted.
        errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
        with io.TextIOWrapper(stream, encoding, errors) as text:
            yield from (line for line in text if not line.isspace())
    except (EOFError, zlib.error, gzip.BadGzipFile):
        warnings["damaged gzip files read in part"] += 1


def _start(file: BinaryIO | gzip.GzipFile) -> bytes:
    start = file.read(4)
    file.seek(0)
    return start


def _is_record(line: str) -> bool:
    """Objects inside an indented document don't start their line."""
    return line.startswith("{") and bool(unquoted(line))


def _json_lines(lines: Iterable[str], warnings: Counter[str]) -> Iterator[Json]:
    for line in lines:
        try:
            record = _decode(line, warnings)
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            yield record
        else:
            warnings["broken lines skipped"] += 1


def _documents(name: str, text: str, warnings: Counter[str]) -> Iterator[Json]:
    """Elements are decoded one by one, so a torn array yields all that it has."""
    decoder, position, found = json.JSONDecoder(), 0, False
    while (gap := _BETWEEN_OBJECTS.match(text, position)) and gap.end() < len(text):
        try:
            _, position = decoder.raw_decode(text, gap.end())
            record = _decode(text[gap.end() : position], warnings)
        except (ValueError, RecursionError) as error:
            if not found:
                raise NotATrace.because(name, "its JSON is broken or cut off") from error
            warnings["broken documents read in part"] += 1
            return
        if isinstance(record, dict):
            found = True
            yield record


def _decode(text: str, warnings: Counter[str]) -> object:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError):
        value = json.loads(text.strip(_PADDING))
    # Clients cut text in the middle of an emoji. The half that is left can't be encoded, so nothing could use it.
    mended, count = _SURROGATE.subn("\ufffd", json.dumps(value, ensure_ascii=False))
    if count:
        warnings["records with invalid characters mended"] += 1
    return json.loads(mended)
