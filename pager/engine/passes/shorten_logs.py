"""Admission: shortening a long log before it is first sent, which breaks neither the cache nor any thinking."""

from itertools import accumulate

from msgspec.structs import replace

from pager.core import traits
from pager.core.sizes import BYTES_PER_TOKEN
from pager.dialects.base import Dialect
from pager.engine.pages.entry import Entry
from pager.engine.pages.ledger import TROUBLE
from pager.engine.plan.plan import Answer

_WORTH_CUTTING = 1.5  # times the limit
_GAP = "[Lines {first} to {last} are paged out, intact: recall page {handle} with offset {first}.]"
_LOGS = ("run", "search")


def admit(dialect: Dialect, entry: Entry, tokens: int) -> Answer | None:
    """A command's output cut to its two ends and every line that tells of trouble, or None to show it whole."""
    text, room = entry.result.text, tokens * BYTES_PER_TOKEN
    if (
        entry.action not in _LOGS
        or entry.error
        or entry.held
        or entry.result.media
        or len(text) < _WORTH_CUTTING * room
    ):
        return None
    log = text[: reminder.start()] if (reminder := traits.REMINDER.search(text)) else text
    lines = log.split("\n")
    head, tail = _fitting(lines, room // 2), _fitting(lines[::-1], room // 2)
    kept = [n for n, line in enumerate(lines) if n < head or n >= len(lines) - tail or TROUBLE.search(line)]
    shown, following = [], 0
    for number in [*kept, len(lines)]:
        if number > following:
            gap = _GAP.format(first=following + 1, last=number, handle=entry.handle)
            shown.append(min(gap, "\n".join(lines[following:number]), key=len))
        shown += lines[number : number + 1]
        following = number + 1
    cut = "\n".join(shown)
    if not kept or _WORTH_CUTTING * len(cut) > len(log):
        return None
    return replace(Answer.of([dialect.text(cut)], log), cut=True)


def _fitting(lines: list[str], room: int) -> int:
    return sum([end <= room for end in accumulate([len(line) + 1 for line in lines])])
