"""Writing a stream as Bedrock does, with no help from botocore, which reads it in the proxy."""

import base64
import json
import struct
import zlib

FRAMES = "application/vnd.amazon.eventstream"
_STRING = 7  # the type of a header's value


def frame(payload: bytes, **headers: str) -> bytes:
    """Its two lengths, their checksum, its headers, its payload, and a checksum of it all."""
    fields = {f":{name.replace('_', '-')}".encode(): value.encode() for name, value in headers.items()}
    head = b"".join(bytes([len(k)]) + k + struct.pack("!BH", _STRING, len(v)) + v for k, v in fields.items())
    lengths = struct.pack("!II", 16 + len(head) + len(payload), len(head))
    message = lengths + struct.pack("!I", zlib.crc32(lengths)) + head + payload
    return message + struct.pack("!I", zlib.crc32(message))


def framed(event: bytes, padding: str = "abc") -> bytes:
    """One event of the Messages API, as Bedrock streams it."""
    payload = json.dumps({"bytes": base64.b64encode(event.partition(b"data: ")[2].strip()).decode(), "p": padding})
    return frame(payload.encode(), event_type="chunk", content_type="application/json", message_type="event")
