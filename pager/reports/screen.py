"""The status as lines and rows, for a terminal and for the dashboard."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import asdict

from pager.core.events import ROUTINE
from pager.core.experiment import IN_CONTROL_GROUP
from pager.core.formatting import ESTIMATE, SHORT_ID, columns, count, dollars, percent, printable, saving, shortened
from pager.core.projects import project_name
from pager.core.totals import Figures
from pager.reports import control_group_text
from pager.reports.inventory import Listed
from pager.reports.status import Note, Status

_MAX_PROJECTS = 12
_MAX_NOTES = 6
_TITLE_WIDTH = 50
_BY_DESIGN = (*ROUTINE, IN_CONTROL_GROUP)  # the control group has lines of its own


def lines(status: Status, emptiness: str, latest: Sequence[Listed] = ()) -> Iterator[str]:
    """`latest` are the conversations to list, with their titles."""
    yield from map(printable, proxy_lines(status))
    if status.total.requests:
        yield from ["", *columns(period_rows(status))]
    elif not status.shadow:
        yield printable(emptiness)
    yield from control_group_text.lines(status.control_group)
    if status.projects:
        yield from ["", *columns(project_rows(status)[: 1 + _MAX_PROJECTS], left=(4,))]
    if len(status.projects) > _MAX_PROJECTS:
        yield f"and {len(status.projects) - _MAX_PROJECTS:,} more; --json has them all"
    if latest:
        yield from ["", *columns(_latest_rows(latest), left=(0, 1, 3, 4))]
    if remarks := list(remark_lines(status)):
        yield from ["", *map(printable, remarks)]
    if status.total.requests:
        yield from ["", ESTIMATE]


def proxy_lines(status: Status) -> Iterator[str]:
    for proxy in status.proxies:
        if not proxy["command"]:
            yield f"Running: process {proxy['pid']}, since {moment(proxy['started'])}, when it could not write its port"
            continue
        where = " and ".join(filter(None, (proxy["url"], proxy["https_url"] and f"{proxy['https_url']} (HTTPS)")))
        yield (
            f"Running: `{proxy['command']}` on {where} to {proxy['upstream']}, {proxy['policy']}, "
            f"process {proxy['pid']}, since {moment(proxy['started'])}"
        )
    if not status.proxies:
        yield "No proxy is running."
    if status.off:
        yield f"Paging is off for: {', '.join(status.off)}. `ctxpager on` undoes that."


def period_rows(status: Status) -> list[list[str]]:
    rows = [["", "Bill", "Paid", "Requests", "Context saved", "Cache hits", "Faults"]]
    for name, figures in (("Today", status.today), ("30 days", status.last_30_days), ("All time", status.total)):
        paid = dollars(figures.dollars.cost) if figures.dollars else "-"
        rates = map(percent, (figures.context_saved, figures.cache_hit_rate))
        rows.append([name, bill(figures), paid, f"{figures.requests:,}", *rates, f"{figures.faults:,}"])
    return rows if status.total.dollars else [[*row[:2], *row[3:]] for row in rows]


def project_rows(status: Status) -> list[list[str]]:
    return [["Today", "30 days", "All time", "Faults", "Project"]] + [
        [*map(bill, (each.today, each.last_30_days, each.total)), f"{each.total.faults:,}", each.project or "(unknown)"]
        for each in status.projects
    ]


def conversation_rows(listed: Sequence[Listed]) -> list[list[str]]:
    rows = [["Conversation", "Last used", "Requests", "Bill", "Faults", "Project", "Title"]]
    for each in listed:
        figures, project = each.totals.figures(), each.conversation.project
        if each.conversation.agent:
            project += " (subagent)"
        counts = [f"{figures.requests:,}", conversation_bill(each), f"{figures.faults:,}"]
        rows.append([each.id, moment(each.used), *counts, project, shortened(each.title, _TITLE_WIDTH)])
    return rows


def _latest_rows(latest: Sequence[Listed]) -> list[list[str]]:
    rows = [["Conversation", "Last used", "Bill", "Project", "Title"]]
    for each in latest:
        about = [project_name(each.conversation.project), shortened(each.title, _TITLE_WIDTH)]
        rows.append([each.id[:SHORT_ID], moment(each.used), conversation_bill(each), *about])
    return rows


def conversation_fields(listed: Listed) -> dict[str, Any]:
    named = {name: getattr(listed.conversation, name) for name in ("id", "session", "agent", "project", "started")}
    latest = {
        "title": listed.title,
        "sessions": listed.sessions,
        "last_used": listed.used,
        "model": listed.summary.model,
    }
    return named | latest | asdict(listed.totals.figures())


def remark_lines(status: Status) -> Iterator[str]:
    if status.shadow:
        yield f"In shadow: paging would have {bill(status.shadow)} in {count(status.shadow.requests, 'request')}"
    if status.overstated:
        earlier = count(status.overstated, "request")
        yield f"These figures include {earlier} priced by ctxpager 0.1.0, which overstated its savings."
    if status.quotas and status.total.edited:
        yield "A subscription's limits may not fall with the bill: they may count cache reads for little or nothing."
    for name, quota in status.quotas.items():
        yield f"Limit: {name} is {quota.used:.0%} used" + (f", until {moment(quota.resets)}" if quota.resets else "")
    yield from _notes("Failure", status.failures, "time")
    yield from _notes("Warning", status.warnings, "conversation")
    yield from _notes(
        "Passed through untouched", [note for note in status.untouched if note.text not in _BY_DESIGN], "request"
    )
    if routine := sum([note.count for note in status.untouched if note.text in ROUTINE]):
        yield f"Needing no paging: {count(routine, 'side request')}, such as for a title or a count of tokens."
    if status.total.requests and not (status.failures or status.warnings):
        yield "Nothing has failed in the last 7 days."


def bill(figures: Figures) -> str:
    return saving(figures.saved, figures.dollars.saved if figures.dollars else None)


def conversation_bill(listed: Listed) -> str:
    return "control group" if listed.conversation.is_control else bill(listed.totals.figures())


def moment(when: float) -> str:
    try:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(when))
    except (OverflowError, OSError, ValueError):
        return "-"


def _notes(kind: str, notes: Sequence[Note], unit: str) -> Iterator[str]:
    for note in notes[:_MAX_NOTES]:
        where = f" in {note.conversation}" if note.conversation else ""
        yield f"{kind}: {note.text} ({count(note.count, unit)}, last {moment(note.last)}{where})"
    if len(notes) > _MAX_NOTES:
        yield f"{kind}: {len(notes) - _MAX_NOTES} more kinds; `ctxpager status --json` has them all"
