"""Reading a body without parsing the items that the last one began with.

Their bytes are only compared. A secret word then takes their place and the rest is parsed: if the word turns up at
the head of the right array, that is where they were, and they were not just quoted somewhere.
"""

import re
import secrets
from collections.abc import Buffer, Sequence
from contextlib import suppress

from pager.dialects import rawjson
from pager.dialects.base import Undecodable

_WORD = b'"%b"' % secrets.token_hex(16).encode()
_OTHER_WORD = b'"%b"' % secrets.token_hex(16).encode()
_WORTH_A_COPY = 4  # a member is cut out of a body of up to so many times its size
_STRIDES = (32, 1)  # items that are compared at once, at first and then near the first difference
_AT_THE_HEAD = re.compile(rb"\[\s*%b\s*,?" % _WORD)
_COMMA = re.compile(rb"[ \t\r\n]*,[ \t\r\n]*")


def members_after(body: bytes, key: str, known: Sequence[bytes]) -> tuple[dict[str, Buffer], int]:
    """The body's members, less the `known` objects that the array under `key` begins with; and how many those are."""
    if known and (start := body.find(known[0])) >= 0:
        count, end = _run(body, start, known)
        with suppress(Undecodable):
            members = rawjson.members(b"".join([body[:start], _WORD, memoryview(body)[end:]]))
            array = memoryview(members.get(key, b""))
            if head := _AT_THE_HEAD.match(array):
                return members | {key: b"[" + array[head.end() :]}, count
    return rawjson.members(body), 0


def members_beside(
    body: bytes, key: str, known: Sequence[bytes], other_key: str, other: bytes
) -> tuple[dict[str, Buffer], int]:
    """The same, and without parsing another large member if it is still `other`. It is then that very object."""
    start = body.find(other[:256]) if _WORTH_A_COPY * len(other) > len(body) else -1
    if start >= 0 and body.startswith(other, start):
        rest = b"".join([body[:start], _OTHER_WORD, memoryview(body)[start + len(other) :]])
        with suppress(Undecodable):
            members, count = members_after(rest, key, known)
            if bytes(members.get(other_key, b"")) == _OTHER_WORD:
                return members | {other_key: other}, count
    return members_after(body, key, known)


def _run(body: bytes, start: int, known: Sequence[bytes]) -> tuple[int, int]:
    """How many of `known` follow one another from `start`, and where the last of them ends."""
    count, end = 1, start + len(known[0])
    if first := _COMMA.match(body, end):
        comma = first[0]
        for size in _STRIDES:
            while batch := known[count : count + size]:
                wire = comma.join([b"", *batch])
                if not body.startswith(wire, end):
                    break
                count, end = count + len(batch), end + len(wire)
    return count, end
