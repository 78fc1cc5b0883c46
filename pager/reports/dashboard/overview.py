"""What the first page shows. It is made from one running sum for each conversation, and reads no event."""

import time
from collections.abc import Sequence
from datetime import date

from pager.core.formatting import ESTIMATE, dollars
from pager.core.totals import Totals
from pager.reports import control_group_text, screen
from pager.reports.control_group import Comparison
from pager.reports.dashboard.content import Content
from pager.reports.dashboard.known_titles import KnownTitles
from pager.reports.dashboard.listing import Wanted, listing
from pager.reports.effects import effect_rows
from pager.reports.inventory import Inventory
from pager.reports.status import Status, by_day, status_of
from pager.store.summaries import Summary

_CHARTED_DAYS = 90
_ONLY_SHADOW = "A run in shadow keeps only these sums, so there are no conversations to show."


def overview(inventory: Inventory, titles: KnownTitles, wanted: Wanted) -> Content:
    """The savings, and one part of the list of conversations."""
    listed = inventory.conversations()
    status = status_of(inventory, listed, time.time())
    summaries = [each.summary for each in listed]
    return {
        "title": f"Savings of {inventory.user}" if inventory.user else "Savings",
        "proxies": list(screen.proxy_lines(status)),
        "remarks": [*screen.remark_lines(status), *_closing_remarks(status, inventory)],
        "stored": len(listed),
        "requests": status.total.requests,
        "periods": screen.period_rows(status),
        "days": _days(_billed_days(summaries)),
        "effects": effect_rows(summaries),
        "control": _control(status.control_group) if status.control_group else None,
        "projects": screen.project_rows(status),
        **listing(listed, titles, wanted),
    }


def savings(inventory: Inventory) -> Content:
    """The saving of each day as a Plotly figure, as release 0.1.0 served it. The page now draws `_days` itself."""
    from pager.reports.charts import plots

    billed = _billed_days([each.summary for each in inventory.conversations()])
    saved = {date.fromordinal(day).isoformat(): size for day, size in _sizes(billed).items()}
    return plots.savings_by_day(saved, dollars=_are_in_dollars(billed))


def _closing_remarks(status: Status, inventory: Inventory) -> list[str]:
    if status.total.requests:
        return [ESTIMATE]
    if status.conversations:  # they were imported
        return []
    return [_ONLY_SHADOW if status.shadow else inventory.emptiness]


def _control(comparison: Comparison) -> Content:
    return {
        "introduction": control_group_text.introduction(comparison),
        "rows": control_group_text.rows(comparison) if comparison.enough_data else [],
        "warnings": control_group_text.warnings(comparison),
    }


def _billed_days(summaries: Sequence[Summary]) -> dict[int, Totals]:
    return {day: totals for day, totals in by_day(summaries).items() if totals.cost}


def _are_in_dollars(days: dict[int, Totals]) -> bool:
    return all(totals.dollars == totals.cost for totals in days.values())


def _sizes(days: dict[int, Totals]) -> dict[int, float]:
    """What each day saved: in dollars if every call was paid in them, and else as a share of its bill."""
    if _are_in_dollars(days):
        return {day: round(totals.dollars_without - totals.dollars, 6) for day, totals in days.items()}
    return {day: totals.figures().saved or 0 for day, totals in days.items()}


def _days(billed: dict[int, Totals]) -> Content:
    """A bar for each of the latest days, also the idle ones, and the two ends of their scale."""
    last = max(billed, default=0)
    sizes = {day: size for day, size in _sizes(billed).items() if day > last - _CHARTED_DAYS}
    bars = []
    for day in range(min(sizes, default=1), last + 1):
        when, bill = date.fromordinal(day), screen.bill(billed.get(day, Totals()).figures())
        bars.append({"date": f"{when:%b} {when.day}", "size": sizes.get(day, 0), "text": f"{when}: {bill}"})
    in_words = dollars if _are_in_dollars(billed) else "{:.1%}".format
    return {"bars": bars, "top": in_words(max([0, *sizes.values()])), "bottom": in_words(min([0, *sizes.values()]))}
