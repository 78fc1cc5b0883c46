"""The figures of a set of conversations. The fields are keys of `replay --json`, defined in docs/replay.md."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

import msgspec
from msgspec.structs import asdict

from replay.measures.bootstrap import Interval, interval
from replay.measures.conversation import Conversation
from replay.measures.tally import Tally, ratio

type Pick = Callable[[Conversation], Tally]
"""Chooses one of the ways in which a conversation was played."""
type Intervals = dict[str, Interval | None]
"""Those of `bill`, `context` and `fault_rate`."""
type _Units = Callable[[Sequence[Conversation]], list[list[Conversation]]]
"""Parts conversations into what a resample draws whole."""

_LENGTHS = (("under 25 calls", 1, 25), ("25 to 99 calls", 25, 100), ("100 to 199 calls", 100, 200))
_LONGEST = ("200 calls or more", 200, float("inf"))


class Dollars(msgspec.Struct):
    total: float
    uncached: float
    read: float
    write_5m: float
    write_1h: float
    output: float
    recalls: float  # a part of the others


class Faults(msgspec.Struct):
    calls: int
    pages: int
    rereads: int
    evictions: int
    per_call: float
    per_eviction: float
    per_page_call: float
    rereads_per_page_call: float  # Pichay's measure
    by_tool: dict[str, int] = {}
    by_age: dict[int, int] = {}


class Group(msgspec.Struct):
    name: str
    conversations: int
    calls: int
    bill: float
    context: float
    fault_rate: float
    saved: float | None  # dollars
    clairvoyant_bill: float | None
    floor_bill: float


class Project(Group):
    """The conversations of one project."""

    intervals: Intervals


class Figures(msgspec.Struct):
    """Of one policy or bound. Ratios are to the same calls without paging."""

    name: str
    bill: float
    context: float
    fault_rate: float
    intervals: Intervals
    median_bill: float
    worst_bill: float
    peak_context: float
    mean_tokens: int
    peak_tokens: int
    unseen: float
    collections: int
    compactions_spared: int
    dollars: Dollars | None
    faults: Faults
    groups: list[Group]
    intervals_by_project: Intervals  # whole projects are drawn, since the conversations of one are alike
    projects: list[Project] = []  # this and the next are a policy's only
    settings: dict[str, Any] = {}


def figures(name: str, conversations: Sequence[Conversation], pick: Pick) -> Figures:
    tallies, billed = [pick(each) for each in conversations], _billed(conversations)
    total, unpaged = Tally.total(tallies), Tally.total([each.unpaged for each in conversations])
    ratios = [ratio(pick(each).dollars, each.unpaged.dollars, of_nothing=1) for each in billed]
    whole = group("", conversations, pick)
    return Figures(
        name,
        whole.bill,
        whole.context,
        whole.fault_rate,
        intervals=_intervals(conversations, pick, _each_alone),
        median_bill=median(ratios),
        worst_bill=max(ratios),
        peak_context=ratio(total.peak, unpaged.peak, of_nothing=1),
        mean_tokens=round(total.context / total.calls),
        peak_tokens=max(tally.peak for tally in tallies),
        unseen=ratio(total.unseen_tokens, total.result_tokens),
        collections=total.collections,
        compactions_spared=total.compactions_spared,
        dollars=costs(conversations, pick) if billed[0].priced else None,
        faults=_faults(total),
        groups=[group(label, members, pick) for label, members in _groups(conversations).items() if members],
        intervals_by_project=_intervals(conversations, pick, _projects_whole),
    )


def projects(conversations: Sequence[Conversation], pick: Pick) -> list[Project]:
    """The one with the most calls comes first."""
    found = [
        Project(**asdict(group(members[0].project, members, pick)), intervals=_intervals(members, pick, _each_alone))
        for members in _projects_whole(conversations)
    ]
    return sorted(found, key=lambda each: -each.calls)


def group(name: str, conversations: Sequence[Conversation], pick: Pick) -> Group:
    billed, calls = _billed(conversations), sum([each.calls for each in conversations])
    without, paged = sum([each.unpaged.dollars for each in billed]), sum([pick(each).dollars for each in billed])
    foreseen = [each.clairvoyant.dollars for each in billed if each.clairvoyant]
    contexts = sum([pick(each).context for each in conversations]), sum([e.unpaged.context for e in conversations])
    return Group(
        name,
        len(conversations),
        calls,
        bill=ratio(paged, without, of_nothing=1),
        context=ratio(*contexts, of_nothing=1),
        fault_rate=sum([pick(each).faulted_calls for each in conversations]) / calls,
        saved=without - paged if billed[0].priced else None,
        clairvoyant_bill=ratio(sum(foreseen), without, of_nothing=1) if foreseen else None,
        floor_bill=ratio(sum([each.floor.dollars for each in billed]), without, of_nothing=1),
    )


def costs(conversations: Sequence[Conversation], pick: Pick) -> Dollars:
    """In assumed units, if no conversation is priced."""
    total = Tally.total([pick(each) for each in _billed(conversations)])
    return Dollars(
        total.dollars, total.uncached, total.read, total.write_5m, total.write_1h, total.output, total.recalls
    )


def _billed(conversations: Sequence[Conversation]) -> Sequence[Conversation]:
    """Dollars and the assumed prices of an unknown model are never added together."""
    return [each for each in conversations if each.priced] or conversations


def _intervals(conversations: Sequence[Conversation], pick: Pick, units: _Units) -> Intervals:
    def of(members: Sequence[Conversation], pair: Callable[[Conversation], tuple[float, float]]) -> Interval | None:
        sums = []
        for unit in units(members):
            parts, wholes = zip(*map(pair, unit), strict=True)
            sums.append((sum(parts), sum(wholes)))
        return interval(sums)

    return {
        "bill": of(_billed(conversations), lambda each: (pick(each).dollars, each.unpaged.dollars)),
        "context": of(conversations, lambda each: (pick(each).context, each.unpaged.context)),
        "fault_rate": of(conversations, lambda each: (pick(each).faulted_calls, each.calls)),
    }


def _each_alone(conversations: Sequence[Conversation]) -> list[list[Conversation]]:
    return [[each] for each in conversations]


def _projects_whole(conversations: Sequence[Conversation]) -> list[list[Conversation]]:
    by_project = defaultdict(list)
    for each in conversations:
        by_project[each.project].append(each)
    return list(by_project.values())


def _faults(total: Tally) -> Faults:
    return Faults(
        total.faulted_calls,
        total.faults,
        total.rereads,
        total.evictions,
        per_call=total.faulted_calls / total.calls,
        per_eviction=ratio(total.faults, total.evictions),
        per_page_call=ratio(total.faults, total.page_calls),
        rereads_per_page_call=ratio(total.rereads, total.page_calls),
    )


def _groups(conversations: Sequence[Conversation]) -> dict[str, list[Conversation]]:
    """Each conversation is in one."""
    interactive = [each for each in conversations if each.kind == "interactive"]
    return {
        **{name: [e for e in interactive if least <= e.calls < end] for name, least, end in (*_LENGTHS, _LONGEST)},
        "single-prompt runs": [each for each in conversations if each.kind == "single prompt"],
        "subagents": [each for each in conversations if each.kind == "subagent"],
    }
