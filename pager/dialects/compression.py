"""Undoing a body's content encoding, up to a limit."""

import gzip
import io
import zlib
from collections.abc import Callable
from contextlib import suppress

import brotli
import zstandard

from pager.dialects.base import Undecodable
from pager.dialects.limits import MAX_BODY

_MAX_CODINGS = 2
_CHUNK = 1 << 20


def decompress(body: bytes, encoding: str, limit: int = MAX_BODY) -> bytes:
    """`encoding` is the Content-Encoding header. A body that was cut short gives what it holds."""
    codings = encoding.lower().replace(",", " ").split() or ["identity"]
    if len(codings) > _MAX_CODINGS:
        raise Undecodable("it is compressed too many times")
    for coding in reversed(codings):
        try:
            body = _undo(body, coding, limit)
        except (zlib.error, gzip.BadGzipFile, brotli.error, zstandard.ZstdError) as error:
            raise Undecodable("its compression is damaged") from error
        if len(body) > limit:
            raise Undecodable(f"it holds more than {limit >> 20} MB")
    return body


def _undo(body: bytes, coding: str, limit: int) -> bytes:
    match coding:
        case "identity":
            return body
        case "gzip" | "x-gzip":
            return _drain(gzip.GzipFile(fileobj=io.BytesIO(body)).read1, limit)
        case "deflate":
            wrapped = body[:1] and body[0] & 15 == zlib.DEFLATED  # some senders leave zlib's header out
            return zlib.decompressobj(zlib.MAX_WBITS if wrapped else -zlib.MAX_WBITS).decompress(body, limit + 1)
        case "br":
            return bytes(brotli.Decompressor().process(body, output_buffer_limit=limit + 1))
        case "zstd":
            reader = zstandard.ZstdDecompressor().stream_reader(io.BytesIO(body), read_across_frames=True)
            return _drain(reader.read, limit)
    raise Undecodable("its content encoding is unknown")


def _drain(read: Callable[[int], bytes], limit: int) -> bytes:
    unpacked = io.BytesIO()
    with suppress(EOFError):
        while unpacked.tell() <= limit and (chunk := read(_CHUNK)):
            unpacked.write(chunk)
    return unpacked.getvalue()
