"""The sentences and figures that the terminal and the page share."""

from collections.abc import Iterator, Mapping

from pager.core.formatting import count, dollars
from replay.measures.assumptions import AssumedTools
from replay.measures.bootstrap import Interval
from replay.measures.calibration import TOLERANCE, Calibration
from replay.measures.figures import Figures, Group
from replay.measures.report import Report, Summary

type Note = tuple[str, str]
"""A topic, and a short sentence."""

CAVEAT = "Simulated: the recorded model recalls what it needs. Task quality is unmeasured."
WAYS = ("", "bill", "ratio (95%)", "context", "mean", "peak", "faults")
GROUPS = ("", "count", "saved", "bill", "floor", "context", "faults")
PROJECTS = ("", "count", "saved", "bill (95%)", "context", "faults")
PAIRS = ("first call", "second", "apart", "pairs", "hits predicted", "hits recorded", "agreed")
BY_AGE, BY_PROJECT = "By age", "Projects"
_TOOLS_NAMED = 4
_OUTLIERS_NAMED = 10
_LIFETIMES_NAMED = 2


def thousands(tokens: float) -> str:
    if tokens >= 1e6:
        return f"{tokens / 1e6:,.1f}M"
    return f"{tokens / 1000:.0f}k" if tokens >= 1000 else f"{tokens:.0f}"


def subject(report: Report) -> str:
    summary = report.summary
    model = f" as {summary.model}" if summary.model else ""
    prices = f"list prices of {summary.prices_as_of}" if summary.policies[0].dollars else "assumed price ratios"
    return f"{count(len(report.conversations), 'conversation')}, {count(summary.calls, 'call')}{model}, {prices}"


def headline(summary: Summary) -> str:
    """What the best policy does to the bill, and how often it faults."""
    best, without = summary.policies[summary.best_index], summary.bounds.unpaged.dollars
    share = f"{abs(1 - best.bill):.0%}" if abs(1 - best.bill) >= 0.01 else f"{abs(1 - best.bill):.1%}"
    if best.dollars and without:
        share = f"{dollars(abs(without.total - best.dollars.total))} of {dollars(without.total)} ({share})"
    else:
        share += " of the bill"
    verb = "saved" if best.bill <= 1 else "added"
    result = f"would have {verb} {share}, and faulted at {best.fault_rate:.1%} of calls."
    if len(summary.policies) == 1:
        return f"Paging {result}"
    return f"Of {len(summary.policies)} policies, {best.name} has the lowest bill. It {result}"


def price_in_faults(summary: Summary) -> str:
    """The best policy beside the cheapest of those that fault less. Empty if there is only one policy."""
    best = summary.policies[summary.best_index]
    if len(summary.policies) == 1:
        return ""
    if not (calmer := [each for each in summary.policies if each.faults.calls < best.faults.calls]):
        return "None of the others faults less."
    other = min(calmer, key=lambda each: each.bill)
    gain = f"{other.bill - best.bill:.1%} of the bill"
    if best.dollars and other.dollars:
        gain = dollars(other.dollars.total - best.dollars.total)
    more = count(best.faults.calls - other.faults.calls, "more call")
    return f"Beside {other.name}, it saves {gain} and faults at {more}."


def ways(report: Report) -> list[tuple[str, ...]]:
    return [_way(way) for way, _ in report.ways]


def groups(figures: Figures) -> list[tuple[str, ...]]:
    return [_group(group) for group in figures.groups]


def projects(figures: Figures) -> list[tuple[str, ...]]:
    """The rows under `PROJECTS`."""
    rows: list[tuple[str, ...]] = []
    for each in figures.projects:
        bill, name = _with_interval(each.bill, each.intervals["bill"]), each.name or "(unknown)"
        ratios = bill, f"{each.context:.2f}", f"{each.fault_rate:.1%}"
        rows.append((name, f"{each.conversations:,}", dollars(each.saved), *ratios))
    return rows


def pairs(summary: Summary) -> list[tuple[str, ...]]:
    """The rows under `PAIRS`."""
    rows = []
    for kind in summary.cache_check:
        counts = kind.pairs, kind.predicted_hits, kind.recorded_hits, kind.agreed
        rows.append((kind.first, kind.second, kind.apart, *[f"{number:,}" for number in counts]))
    return rows


def _with_interval(ratio: float, interval: Interval | None) -> str:
    if not interval or interval[0] == interval[1]:
        return f"{ratio:.2f}"
    return f"{ratio:.2f} ({interval[0]:.2f}-{interval[1]:.2f})"


def _way(way: Figures) -> tuple[str, ...]:
    return (
        way.name,
        dollars(way.dollars.total if way.dollars else None),
        _with_interval(way.bill, way.intervals["bill"]),
        f"{way.context:.2f}",
        thousands(way.mean_tokens),
        thousands(way.peak_tokens),
        f"{way.fault_rate:.1%}",
    )


def _group(group: Group) -> tuple[str, ...]:
    ratios = [f"{ratio:.2f}" for ratio in (group.bill, group.floor_bill, group.context)]
    return group.name, f"{group.conversations:,}", dollars(group.saved), *ratios, f"{group.fault_rate:.1%}"


def findings(summary: Summary, figures: Figures) -> list[Note]:
    """How the calls were played, what came of one policy, and the checks."""
    return [*_circumstances(summary), *consequences(summary, figures), *_checks(summary)]


def in_common(summary: Summary) -> list[Note]:
    """Those of the findings that hold under every policy."""
    return [*_circumstances(summary), *_checks(summary)]


def _circumstances(summary: Summary) -> Iterator[Note]:
    yield "Played", _played(summary)
    yield from assumed(summary.assumed_tools, summary.parameters.client)


def consequences(summary: Summary, figures: Figures) -> Iterator[Note]:
    """What came of one policy."""
    faults = figures.faults
    if interval := figures.intervals_by_project["bill"]:
        drawn = count(len(figures.projects), "project")
        yield BY_PROJECT, f"resampling the {drawn} whole, the bill is {_with_interval(figures.bill, interval)}"
    if faults.pages:
        rates = f"{faults.per_eviction:.1%} of evictions, {faults.per_page_call:.3%} per page per call"
        yield "Faults", f"{count(faults.pages, 'page')}: {rates}"
        yield "By tool", _shares(dict(list(faults.by_tool.items())[:_TOOLS_NAMED]), faults.pages)
    if faults.by_age:
        ages = {"under 16 calls": (1, 16), "16 to 63": (16, 64), "older": (64, float("inf"))}
        split = {name: sum([n for age, n in faults.by_age.items() if a <= age < b]) for name, (a, b) in ages.items()}
        yield BY_AGE, _shares(split, sum(split.values()))
    if summary.compactions:
        lost = f"{count(summary.needs_lost, 'call')} needed what they lost"
        yield (
            "Client",
            f"{count(summary.compactions, 'compaction')}, {figures.compactions_spared} spared; {lost}",
        )


def _checks(summary: Summary) -> Iterator[Note]:
    if summary.unpriced:
        yield "Unpriced", unpriced(summary.unpriced)
    if summary.cache_check:
        yield "Cache", _cache_check(summary)
    if check := summary.calibration:
        error = f"{check.simulated / check.recorded - 1:+.1%}"
        far_off = f"; {len(check.outliers):,} off by over {TOLERANCE:.0%}" if check.outliers else ""
        yield "Fitted", f"{error} from the recorded bill of {dollars(check.recorded)}{far_off}"
        if check.uncounted_output > check.recorded / 100:
            yield "", f"both lack about {dollars(check.uncounted_output)} of output that the client did not count"


def outliers(calibration: Calibration) -> str:
    """A sentence that names the conversations whose simulation is furthest from their record."""
    named = [f"{each.conversation} ({each.error:+.0%})" for each in calibration.outliers[:_OUTLIERS_NAMED]]
    if unnamed := len(calibration.outliers) - len(named):
        named.append(f"and {unnamed:,} more, which --json names")
    return f"Simulated without paging, these are over {TOLERANCE:.0%} off their recorded bill: {', '.join(named)}."


def _played(summary: Summary) -> str:
    common = {each.lifetime: each.calls for each in summary.lifetimes[:_LIFETIMES_NAMED]}
    auto_mode = f"{summary.auto_mode.calls:,} of {count(summary.calls, 'call')} in auto mode"
    return f"{auto_mode}; lifetime {_shares(common, summary.calls)}"


def _cache_check(summary: Summary) -> str:
    total = sum([kind.pairs for kind in summary.cache_check])
    agreed = sum([kind.agreed for kind in summary.cache_check])
    return f"unfitted, the model is right on {agreed:,} of {count(total, 'pair')} of calls"


def assumed(tools: AssumedTools, supposed: str | None = None) -> list[Note]:
    """The note that says for how many conversations the tools were assumed, if they were for any."""
    if not tools.conversations:
        return []
    which = f"all of {supposed} {tools.client}" if supposed else f"those of {tools.client} that fit"
    return [("Tools", f"assumed for {count(tools.conversations, 'conversation')}: {which}")]


def unpriced(conversations: int) -> str:
    return f"{count(conversations, 'conversation')} on unknown models; give --model or --prices"


def _shares(counts: Mapping[str, int], total: int) -> str:
    return ", ".join(f"{name} {number / total:.0%}" for name, number in counts.items())
