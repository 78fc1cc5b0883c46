"""What one request or response may hold. Past a limit it goes on as it came, before it has cost much."""

from pager.dialects.base import Undecodable

MAX_BODY = 128 << 20  # the API refuses more
MAX_MESSAGES = 100_000  # likewise
MAX_RESPONSE = 48 << 20  # a stream of 128,000 tokens, each in an event of its own, takes up to 40 MB
MAX_ERROR = 1 << 20  # the body of any response that is not a success
MAX_OBJECTS = 500_000
MAX_VALUES = 2_000_000
MAX_DEPTH = 100  # of a tool's input: one that is deeper stays in the view
MAX_NAME = 256  # of a model
HARMLESS = 1 << 20  # so many bytes can't hold too many objects or values

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'",[{'))


def check_structure(body: bytes) -> None:
    """Count what decoding would build, without building it: each object takes a hundred times its two bytes."""
    if _is_modest(body.translate(None, _NOT_STRUCTURE)):  # even with those in strings
        return
    marks = body.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE)
    # A value has at most two strings, with its key.
    if marks.count(b'"') > 4 * MAX_VALUES or not _is_modest(_outside_strings(marks)):
        raise Undecodable(f"it holds more than {MAX_OBJECTS:,} objects or {MAX_VALUES:,} values")


def _outside_strings(marks: bytes) -> bytes:
    return b"".join(filter(None, marks.replace(b'""', b"").split(b'"')[::2]))


def _is_modest(marks: bytes) -> bool:
    return marks.count(b"{") <= MAX_OBJECTS and len(marks) - marks.count(b'"') <= MAX_VALUES
