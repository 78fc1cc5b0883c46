"""Shortening a long log before it is first sent, which breaks neither the cache nor any thinking."""

from bisect import bisect_right
from itertools import accumulate

from pager.core import traits
from pager.core.sizes import BYTES_PER_TOKEN
from pager.dialects.base import Dialect
from pager.engine.pages.entry import Entry
from pager.engine.pages.ledger import TROUBLE
from pager.engine.plan.edits import Edit
from pager.engine.plan.parts import Answer
from pager.engine.planning.interface import PlanPass
from pager.engine.planning.proposal import Proposal, RecallNeed
from pager.engine.planning.situation import Situation

_WORTH_CUTTING = 1.5  # times the limit
_GAP = "[Lines {first} to {last} are paged out, intact: recall page {handle} with offset {first}.]"
_LOGS = ("run", "search")


class ShortenLogs(PlanPass):
    """Cuts a command's long output to its two ends and every line that tells of trouble. Recall gives the rest."""

    edit = Edit.CUTS

    def propose(self, situation: Situation) -> Proposal | None:
        room = situation.options.log_tokens * BYTES_PER_TOKEN
        if not room or situation.recall_tool.spoils_prefix(situation.plan):  # no log is worth the whole cache
            return None
        cuts = {entry.key: cut for entry in situation.arrived() if (cut := _cut(situation.dialect, entry, room))}
        return Proposal(answers=cuts, recall=RecallNeed.OFFERED) if cuts else None


def _cut(dialect: Dialect, entry: Entry, room: int) -> Answer | None:
    """None to show it whole."""
    text = entry.result.text
    if entry.action not in _LOGS or entry.error or entry.held or entry.result.media:
        return None
    if len(text) < _WORTH_CUTTING * room:
        return None
    log = traits.before_reminder(text)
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
    return Answer.of([dialect.text(cut)], log)


def _fitting(lines: list[str], room: int) -> int:
    """How many of the first lines fit in so many characters."""
    return bisect_right(list(accumulate([len(line) + 1 for line in lines])), room)
