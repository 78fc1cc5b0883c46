"""What the page asks for. Words and tables are made here, by the code that makes them for the terminal."""

import time
from datetime import date
from typing import Any

from pager.core.errors import UserError
from pager.core.events import Event
from pager.core.formatting import ESTIMATE, count, dollars
from pager.reports import screen
from pager.reports.inventory import Inventory
from pager.reports.pages import within
from pager.reports.status import by_day, status_of
from pager.reports.stored import Stored
from pager.reports.views import call_report

type Content = dict[str, Any]

_LISTED = 200  # conversations


def overview(inventory: Inventory, wanted: str = "") -> Content:
    """`wanted` narrows the conversations to those with it in their id or project."""
    listed = inventory.conversations()
    status = status_of(inventory, listed, time.time())
    matching = [each for each in listed if wanted.lower() in f"{each.id} {each.conversation.project}".lower()]
    return {
        "proxies": list(screen.proxy_lines(status)),
        "remarks": [*screen.remark_lines(status), ESTIMATE if status.total.requests else inventory.emptiness],
        "periods": screen.period_rows(status),
        "projects": screen.project_rows(status),
        "conversations": screen.conversation_rows(matching[:_LISTED]),
        "unlisted": max(len(matching) - _LISTED, 0),
        "requests": status.total.requests,
    }


def savings(inventory: Inventory) -> Content:
    from pager.reports.charts import plots

    days = by_day(each.summary for each in inventory.conversations())
    in_dollars = all(totals.dollars == totals.cost for totals in days.values())
    figures = {date.fromordinal(day).isoformat(): totals.figures() for day, totals in days.items() if totals.cost}
    saved = {
        day: each.dollars.saved if in_dollars and each.dollars else each.saved or 0 for day, each in figures.items()
    }
    return plots.savings_by_day(saved, dollars=in_dollars)


def conversation(inventory: Inventory, name: str) -> Content:
    listed = inventory.select(name)[0]
    calls, figures = within(inventory, listed, _calls) or [], listed.totals.figures()
    about = (listed.conversation.project, listed.summary.model, screen.bill(figures), count(figures.faults, "fault"))
    collections = [
        [str(number), each.collection, f"{each.pages_out:,}", f"{each.tokens_out:,}", _price(each)]
        for number, each in enumerate(calls, 1)
        if each.collection
    ]
    return {
        "title": f"Conversation {listed.id}",
        "about": " · ".join(filter(None, about)),
        "calls": [" ".join(filter(None, (_context(e), _collection(e), _faults(e), *e.failures))) for e in calls],
        "collections": [["Call", "Reason", "Pages", "Tokens freed", "Price"], *collections],
    }


def context(inventory: Inventory, name: str) -> Content:
    from pager.reports.charts import plots

    calls = within(inventory, inventory.select(name)[0], _calls) or []
    return plots.context_over_time(
        [event.usage.context if event.usage else 0 for event in calls],
        [event.context_without or None for event in calls],  # a recall's round trip would not have been made
        {place: _collection(event) for place, event in enumerate(calls) if event.collection},
        {place: _faults(event) for place, event in enumerate(calls) if event.faults},
    )


def call(inventory: Inventory, name: str, number: str) -> Content:
    def report(stored: Stored) -> Content | None:
        event = {str(place): event for place, event in enumerate(_calls(stored), 1)}.get(number)
        return call_report(stored, event) if event else None

    if found := within(inventory, inventory.select(name)[0], report):
        return found
    raise UserError("The store does not have that call.")


def _calls(stored: Stored) -> list[Event]:
    """Those that were billed, and any that collected."""
    return [event for event in stored.events if event.usage or event.collection]


def _context(event: Event) -> str:
    if not event.usage:
        return f"{screen.moment(event.time)}: no usage was reported."
    without = f"in place of about {event.context_without:,}" if event.context_without else "only for a recall"
    cached = f"The cache held {event.usage.read:,}."
    return f"{screen.moment(event.time)}: {event.usage.context:,} tokens {without}. {cached}"


def _collection(event: Event) -> str:
    said = f"Collected {count(event.pages_out, 'page')} ({event.collection}), at a price of {_price(event)}."
    return said if event.collection else ""


def _price(event: Event) -> str:
    if event.in_dollars:
        return dollars(event.collection_price)
    return f"{event.collection_price / event.cost:.0%} of the call" if event.cost else "-"


def _faults(event: Event) -> str:
    return f"Faults: {', '.join(f'{number} {kind}' for kind, number in event.faults.items())}." if event.faults else ""
