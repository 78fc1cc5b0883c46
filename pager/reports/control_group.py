"""What paging has measurably changed: the paged sessions against those that `holdout` left untouched.

Every figure comes from the usage that the API reported. A forecast serves only to widen the interval of the cost.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import msgspec

from pager.core.experiment import Draw, Work
from pager.core.totals import Totals
from pager.reports import intervals
from pager.reports.inventory import Listed

FEWEST_SESSIONS = 10  # in each group
FEWEST_MISHAPS = 10  # failed edits, or interruptions, in the two groups together


class Group(msgspec.Struct):
    """The size of one group. A session counts from its first turn."""

    sessions: int
    turns: int


class Measure(msgspec.Struct):
    """One figure for each turn, in both groups. What there is too little data for is None."""

    control: float | None = None
    paged: float | None = None
    change: float | None = None  # for cost and calls a share of the control group's figure, and else a difference
    interval: tuple[float, float] | None = None  # of that change

    @property
    def has_risen(self) -> bool:
        """Whether the whole interval is above zero."""
        return self.interval is not None and self.interval[0] > 0


class Comparison(msgspec.Struct):
    """The result of the experiment so far."""

    control: Group
    paged: Group
    enough_data: bool
    cost_per_turn: Measure  # the groups' own figures are left out unless every call was paid in dollars
    calls_per_turn: Measure
    failed_edits_per_turn: Measure
    interruptions_per_turn: Measure


@dataclass
class _Session:
    """The sums of one session, with its subagents and forks."""

    draw: Draw
    totals: Totals
    work: Work


class _Groups:
    """The sessions of both groups, and the ways to compare them."""

    def __init__(self, sessions: Sequence[_Session]) -> None:
        self.control = [each for each in sessions if each.draw.is_control]
        self.paged = [each for each in sessions if not each.draw.is_control]
        self.are_large_enough = min(len(self.control), len(self.paged)) >= FEWEST_SESSIONS

    def relative(self, amount_of: Callable[[_Session], float], alike: Sequence[intervals.Session] = ()) -> Measure:
        """For what every session has some of, unless its upstream reports no usage."""
        fewest = min(len([each for each in group if amount_of(each)]) for group in (self.control, self.paged))
        compare = partial(intervals.relative_change, alike=alike)
        return self._measure(amount_of, compare if fewest >= FEWEST_SESSIONS else None)

    def absolute(self, amount_of: Callable[[_Session], float]) -> Measure:
        """For mishaps, of which a whole group may have none."""
        is_common = sum(map(amount_of, self.control + self.paged)) >= FEWEST_MISHAPS
        return self._measure(amount_of, intervals.difference if is_common and self.are_large_enough else None)

    def _measure(
        self, amount_of: Callable[[_Session], float], compare: Callable[..., intervals.Change] | None
    ) -> Measure:
        groups = [_weighted(group, amount_of) for group in (self.control, self.paged)]
        control, paged = [round(intervals.per_turn(group), 6) if group else None for group in groups]
        if not compare:
            return Measure(control, paged)
        change, low, high = [round(each, 6) for each in compare(*groups)]
        return Measure(control, paged, change, (low, high))


def comparison_of(listed: Iterable[Listed]) -> Comparison | None:
    """None if no conversation is in the experiment."""
    if not (sessions := _sessions(listed)):
        return None
    groups = _Groups([each for each in sessions if each.work.turns])
    # Paging shortens the tail of the costs. Its full length shows in what the paged sessions would have cost without.
    unpaged = _weighted(groups.paged, lambda each: each.totals.cost_without or each.totals.cost)
    cost = groups.relative(lambda each: each.totals.cost, alike=unpaged)
    if any(each.totals.dollars != each.totals.cost for each in sessions):
        cost.control = cost.paged = None
    return Comparison(
        control=_size(groups.control),
        paged=_size(groups.paged),
        enough_data=groups.are_large_enough,
        cost_per_turn=cost,
        calls_per_turn=groups.relative(lambda each: each.work.calls),
        failed_edits_per_turn=groups.absolute(lambda each: each.work.failed_edits),
        interruptions_per_turn=groups.absolute(lambda each: each.work.interruptions),
    )


def _sessions(listed: Iterable[Listed]) -> list[_Session]:
    """Those that had a chance of either group."""
    sessions: dict[Draw, _Session] = {}
    for each in listed:
        if (draw := each.conversation.draw) and draw.holdout < 1:
            session = sessions.setdefault(draw, _Session(draw, Totals(), Work()))
            session.totals += each.totals
            session.work += each.summary.work
    return list(sessions.values())


def _weighted(group: Sequence[_Session], amount_of: Callable[[_Session], float]) -> list[intervals.Session]:
    """Each session stands for all that might have been drawn in its place.

    Otherwise a month with a higher `holdout` would have more say in the control group than in the paged one.
    """
    return [intervals.Session(amount_of(each) / each.draw.chance, each.work.turns / each.draw.chance) for each in group]


def _size(group: Sequence[_Session]) -> Group:
    return Group(len(group), sum([each.work.turns for each in group]))
