"""Reading a copy of Bedrock's stream, in which each event of the Messages API is wrapped in a binary frame."""

import base64
from functools import cache
from importlib.util import find_spec
from typing import Any

from pager.dialects import rawjson
from pager.dialects.base import Undecodable

CONTENT_TYPE = "application/vnd.amazon.eventstream"
_SLICE = 4096  # botocore copies all that it holds after each frame, so it is given little at a time


@cache
def has_botocore() -> bool:
    """Whether the extra `aws` is installed, without which frames can't be read nor requests signed."""
    return find_spec("botocore") is not None


class Frames:
    """Turns one stream's frames into the lines that the Messages API would have sent."""

    def __init__(self) -> None:
        from botocore.eventstream import EventStreamBuffer

        self._buffer = EventStreamBuffer()
        self._is_damaged = False

    def events(self, chunk: bytes) -> bytes:
        """Those that this chunk completes. From a damaged frame on there are none, as if the stream had been cut."""
        from botocore.eventstream import ParserError

        lines = []
        for start in range(0, len(chunk), _SLICE):
            if self._is_damaged:
                break
            self._buffer.add_data(chunk[start : start + _SLICE])
            try:
                for frame in self._buffer:
                    lines.append(_line(frame.headers, frame.payload))
            except (ParserError, Undecodable, ValueError, KeyError):
                self._is_damaged = True
        return b"".join(lines)


def _line(headers: dict[str, Any], payload: bytes) -> bytes:
    match headers.get(":message-type"), rawjson.load(payload or b"{}"):
        case "event", {"bytes": str(event)}:
            return b"data: %b\n\n" % base64.b64decode(event).replace(b"\n", b" ")
        case "exception" | "error", dict(fields):
            kind = headers.get(":exception-type") or headers.get(":error-code")
            message = fields.get("message") or headers.get(":error-message")
            error = {"type": "error", "error": {"type": str(kind), "message": str(message)}}
            return b"data: %b\n\n" % rawjson.dump(error)
    return b""
