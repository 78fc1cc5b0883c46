"""What is running, what it has saved, and what is wrong. It reads one summary for each conversation, and no event."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from pager.core.quotas import Quota
from pager.core.totals import Figures, Totals
from pager.home import unwritable
from pager.home.running import running, sessions
from pager.reports.control_group import Comparison, comparison_of
from pager.reports.inventory import Inventory, Listed
from pager.store.summaries import Notes, Summary, day_of
from pager.store.transaction import Apart

DAYS = 30
RECENT = 7 * 24 * 3600  # for so long a failure or a warning is shown


class Periods(msgspec.Struct):
    today: Figures
    last_30_days: Figures
    total: Figures  # all that is stored


class Project(Periods):
    project: str  # its folder; empty if unknown
    conversations: int


class Note(msgspec.Struct):
    text: str
    count: int
    last: float
    conversation: str  # the latest in which it was met; empty if in none


class Status(Periods):
    proxies: list[dict[str, Any]]
    off: list[str]  # the conversations whose paging is switched off, or "all"
    shadow: Figures | None  # what paging would have done for all the requests under --shadow
    control_group: Comparison | None  # None unless `holdout` has drawn some session
    conversations: int
    overstated: int  # requests that release 0.1.0 priced, by a wrong model of the cache
    projects: list[Project]
    quotas: dict[str, Quota]
    failures: list[Note]
    warnings: list[Note]
    untouched: list[Note]


def status_of(inventory: Inventory, listed: Sequence[Listed], now: float) -> Status:
    summaries = {each.id: each.summary for each in listed} | {"": _apart(inventory, "untouched")}
    by_project = defaultdict(list)
    for each in listed:
        by_project[each.conversation.project].append(each.summary)
    projects = [Project(*periods(own, now), folder, len(own)) for folder, own in by_project.items()]
    projects.sort(key=lambda project: (-project.last_30_days.requests, -project.total.requests))
    quoted = max(summaries.values(), key=lambda summary: summary.quoted)
    shadow = Totals.sum(_apart(inventory, "shadow").days.values())
    failures = _failures_to_write(inventory.home, now) + _notes(summaries, lambda summary: summary.failures, now)
    # What a proxy has not been able to store yet, because another process holds the store for one.
    live = {text: session["time"] for _, session in sessions(inventory.home) for text in session["failures"]}
    failures += [Note(text, 1, live[text], "") for text in live.keys() - {note.text for note in failures}]
    return Status(
        *periods(summaries.values(), now),
        proxies=[proxy._asdict() for proxy in running(inventory.home).values()],
        off=sorted(inventory.switched_off()),
        shadow=shadow.figures() if shadow.requests else None,
        control_group=comparison_of(listed),
        conversations=len(listed),
        overstated=sum([each.totals.requests - each.totals.accounted for each in listed]),
        projects=projects,
        quotas={name: quota for name, quota in quoted.quotas.items() if now < (quota.resets or quoted.quoted + RECENT)},
        failures=failures,
        warnings=_notes(summaries, lambda summary: dict.fromkeys(summary.warnings, (1, summary.noted)), now),
        untouched=_notes(summaries, lambda summary: summary.untouched, now),
    )


def by_day(summaries: Iterable[Summary]) -> dict[int, Totals]:
    days = defaultdict(list)
    for summary in summaries:
        for day, totals in summary.days.items():
            days[day].append(totals)
    return {day: Totals.sum(days[day]) for day in sorted(days)}


def _failures_to_write(home: Path, now: float) -> list[Note]:
    """They come first: while they last, no other failure can be recorded."""
    causes = unwritable.noted(home)
    if present := unwritable.cause_now(home):
        causes[present] = now
    recent = {cause: last for cause, last in causes.items() if now - last < RECENT}
    return [Note(unwritable.in_words(home, cause), 1, last, "") for cause, last in recent.items()]


def _apart(inventory: Inventory, kind: Apart) -> Summary:
    return inventory.read(lambda transaction: transaction.summary_apart(kind)) or Summary()


def periods(summaries: Iterable[Summary], now: float) -> tuple[Figures, Figures, Figures]:
    days, today = by_day(summaries), day_of(now)
    recent = Totals.sum([totals for day, totals in days.items() if today - DAYS < day <= today])
    return days.get(today, Totals()).figures(), recent.figures(), Totals.sum(days.values()).figures()


def _notes(summaries: dict[str, Summary], pick: Callable[[Summary], Notes], now: float) -> list[Note]:
    said = [(last, text, count, name) for name, each in summaries.items() for text, (count, last) in pick(each).items()]
    notes: dict[str, Note] = {}
    for last, text, count, name in sorted(said, reverse=True):
        if now - last < RECENT:
            notes.setdefault(text, Note(text, 0, last, name)).count += count
    return list(notes.values())
