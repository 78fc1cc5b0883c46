"""Undoing a body's content encoding, up to a limit."""

import io
import zlib

import brotli
import zstandard

from pager.dialects.base import Undecodable

MAX_BODY = 128 << 20  # the API refuses more


def decompress(body: bytes, encoding: str) -> bytes:
    """`encoding` is the Content-Encoding header. A body that was cut short gives what it holds."""
    for coding in reversed(encoding.lower().replace(",", " ").split()):
        try:
            body = _undo(body, coding)
        except (zlib.error, brotli.error, zstandard.ZstdError) as error:
            raise Undecodable("its compression is damaged") from error
        if len(body) > MAX_BODY:
            raise Undecodable(f"it unpacks to more than {MAX_BODY >> 20} MB")
    return body


def _undo(body: bytes, coding: str) -> bytes:
    match coding:
        case "identity":
            return body
        case "gzip" | "x-gzip" | "deflate":
            return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, MAX_BODY + 1)
        case "br":
            return bytes(brotli.Decompressor().process(body, output_buffer_limit=MAX_BODY + 1))
        case "zstd":
            reader = zstandard.ZstdDecompressor().stream_reader(io.BytesIO(body), read_across_frames=True)
            unpacked = io.BytesIO()
            while unpacked.tell() <= MAX_BODY and (chunk := reader.read(1 << 20)):
                unpacked.write(chunk)
            return unpacked.getvalue()
    raise Undecodable("its content encoding is unknown")
