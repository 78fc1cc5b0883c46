"""Recorded HTTP traffic: HAR files, and mitmproxy's flow files. The calls to a model in them are a request log.

mitmproxy is slow to import, so that waits until such a file is met.
"""

import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, BinaryIO

from pager.core.plain import Json
from traces.fields import listed, string, tokens
from traces.formats.request_log import asks_for_a_reply, traces_of
from traces.records import dig, objects, unpacked, unquoted
from traces.trace import Trace

if TYPE_CHECKING:
    from pager.proxy.flow_files import HttpExchange

NAME = "har"

_FLOW_FILE = re.compile(rb"\d{2,12}:\d{1,2}:[a-z_]+[;,]")  # at its start: the first flow's length, and its first key
_OPENING = 64  # bytes


def recognises(record: Json) -> bool:
    return isinstance(dig(record, "log", "entries"), list)


def read(name: str, records: Iterable[bytes], warnings: Counter[str]) -> list[Trace]:
    return _traces(name, _in_har(records, warnings), warnings)


def flow_file(file: BinaryIO) -> BinaryIO | None:
    """The file, unpacked, if it is one of mitmproxy's. Otherwise it is left at its start."""
    with suppress(EOFError, zlib.error, gzip.BadGzipFile):
        stream = unpacked(file)
        if _FLOW_FILE.match(stream.read(_OPENING)):
            stream.seek(0)
            return stream
    file.seek(0)
    return None


def read_flow_file(name: str, file: BinaryIO, warnings: Counter[str]) -> list[Trace]:
    return _traces(name, _in_flow_file(file, warnings), warnings)


def _in_har(records: Iterable[bytes], warnings: Counter[str]) -> Iterator["HttpExchange"]:
    from pager.proxy.flow_files import UnreadableFlow, in_har_entry

    entries = (entry for record in objects(records, warnings) for entry in listed(dig(record, "log", "entries")))
    for entry in entries:
        try:
            # A browser's HAR is mostly other traffic, which need not even be sound.
            if asks_for_a_reply(string(dig(entry, "request", "url"))):
                yield from filter(None, [in_har_entry(_with_plain_numbers(entry), asks_for_a_reply)])
        except UnreadableFlow:
            warnings["entries that mitmproxy can't read skipped"] += 1


def _with_plain_numbers(entry: Json) -> Json:
    """mitmproxy refuses an entry for a number that was saved as text or with a point. We don't use the duration."""
    response = unquoted(entry.get("response"))
    return entry | {"time": 0, "response": response | {"status": tokens(response, "status")}}


def _in_flow_file(file: BinaryIO, warnings: Counter[str]) -> Iterator["HttpExchange"]:
    from pager.proxy.flow_files import UnreadableFlow, in_flow_file

    try:
        yield from in_flow_file(file, asks_for_a_reply)
    except UnreadableFlow:
        warnings["flow files that are damaged or from a newer mitmproxy, read in part"] += 1


def _traces(name: str, exchanges: Iterable["HttpExchange"], warnings: Counter[str]) -> list[Trace]:
    records = (
        {
            "time": exchange.time,
            "request": {"url": exchange.path, "body": exchange.request},
            "response": {"status": exchange.status, "body": exchange.response},
        }
        for exchange in exchanges
    )
    traces = traces_of(name, records, warnings)
    if not traces and not warnings:
        warnings["requests to the Messages, Chat Completions or Responses API"] = 0  # the reason for refusing the file
    return traces
