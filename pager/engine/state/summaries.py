"""Knowing a compacted history by the end of its summary, which we saw the model write.

The client drops the start of what the model wrote, and adds lines of its own at both ends. So the end is recorded as a
lane, and looked for before each of the last few line breaks. Only a long end counts outside its own agent's lane.
"""

from collections.abc import Iterator, Sequence

from pager.core import traits
from pager.core.history import Kind, Link, digest

ANYONES = b"anyone's"  # stands for a lane, for a fork that goes on from the summary under a new session
_LENGTHS = (600, 150, 40, 8)  # characters, without white space. The longest that a summary has is recorded
_TELLING = 150
_LAST_LINES = 12


def summary_in(history: Sequence[Link]) -> str:
    """The text with which a compacted history opens. Empty for any other."""
    texts = [block.text for link in history[:3] for block in link.message.blocks if block.kind is Kind.TEXT]
    return next(filter(traits.SUMMARY.search, texts), "")


def lanes_for(written: str, lane: bytes) -> list[bytes]:
    """The lanes under which to record the history of which the model has written this summary."""
    text = _bare(written).removesuffix("</summary>")
    length = next((length for length in _LENGTHS if length <= len(text)), 0)
    return [_lane(owner, text[-length:]) for owner in (lane, ANYONES) if _counts(owner, length)]


def lanes_in(summary: str, lane: bytes) -> Iterator[bytes]:
    """The lanes under which that history may have been recorded, the likeliest first."""
    lines = summary.split("\n") if summary else []
    texts = [_bare("".join(lines[:end])) for end in range(len(lines), 0, -1)[:_LAST_LINES]]
    for text in dict.fromkeys(texts):
        yield from (_lane(lane, text[-length:]) for length in _LENGTHS if length <= len(text) and _counts(lane, length))


def _counts(lane: bytes, length: int) -> bool:
    return bool(lane) and length >= (_TELLING if lane == ANYONES else 1)


def _lane(owner: bytes, end: str) -> bytes:
    return digest("summary", owner, end)


def _bare(text: str) -> str:
    return "".join(text.split())
