"""What the page asks for about one conversation. Words and tables are made here, and the page lays them out."""

from typing import Any

from pager.core.errors import UserError
from pager.core.events import Event
from pager.core.formatting import count, dollars
from pager.engine.pages.recall import spelt_arguments
from pager.reports import screen
from pager.reports.effects import effect_rows, reason_in_words
from pager.reports.inventory import Inventory, Listed
from pager.reports.pages import find_page, within
from pager.reports.stored import Stored
from pager.reports.titles import titled
from pager.reports.views import call_report

type Content = dict[str, Any]

_STATES = {
    "resident": "In the context",
    "held": "In the context, and may not leave",
    "pinned": "In the context, and pinned",
    "out": "Paged out",
    "earlier": "In a history that the agent has since left behind",
}


def conversation(inventory: Inventory, name: str) -> Content:
    """Its figures and its collections, and a line for each call."""
    [listed] = titled(inventory, inventory.select(name)[:1])
    calls = within(inventory, listed, _calls) or []
    collections = [
        [str(number), reason_in_words(each.collection), f"{each.pages_out:,}", f"{each.tokens_out:,}", _price(each)]
        for number, each in enumerate(calls, 1)
        if each.collection
    ]
    return {
        "title": f"Conversation {listed.id}",
        "name": listed.title,
        "about": _about(listed),
        "calls": [" ".join(filter(None, (_context(e), _collection(e), _faults(e), *e.failures))) for e in calls],
        "effects": effect_rows([listed.summary]),
        "collected": count(len(collections), "collection"),
        "collections": [["Call", "Reason", "Pages", "Tokens freed", "Price"], *collections],
        "epoch": inventory.storage.epoch,  # when it changes, `forget` may have erased what is on the screen
    }


def context(inventory: Inventory, name: str) -> Content:
    """The chart of the context's size at each call."""
    from pager.reports.charts import plots

    calls = within(inventory, inventory.select(name)[0], _calls) or []
    return plots.context_over_time(
        [event.usage.context if event.usage else 0 for event in calls],
        [event.context_without or None for event in calls],  # a recall's round trip would not have been made
        {place: f"{count(event.pages_out, 'page')} left" for place, event in enumerate(calls) if event.collection},
        {place: _faults(event) for place, event in enumerate(calls) if event.faults},
    )


def call(inventory: Inventory, name: str, number: str) -> Content:
    """What the model saw at one call, beside what the agent sent."""

    def report(stored: Stored) -> Content | None:
        event = {str(place): event for place, event in enumerate(_calls(stored), 1)}.get(number)
        return call_report(stored, event) if event else None

    if found := within(inventory, inventory.select(name)[0], report):
        return found
    raise UserError("The store does not have that call.")


def page(inventory: Inventory, name: str, handle: str) -> Content:
    """One page, whole."""
    found = find_page(inventory, inventory.select(name), handle)
    whole = found.whole()
    return {
        "title": f"Page {whole['handle']}: {whole['tool']}",
        "about": f"{_STATES[found.state]} · {count(whole['tokens'], 'token')}",
        "arguments": spelt_arguments(found.entry.tool_call),
        "label": "Error" if whole["error"] else "Result",
        "result": whole["result"],
        "media": [_image_address(each) for each in whole["media"]],
    }


def _image_address(media: Content) -> str:
    """A `data:` address of an image, in any dialect. Empty for a document, and for an image that is elsewhere."""
    match media:
        case {"source": {"media_type": str(kind), "data": str(data)}}:
            address = f"data:{kind};base64,{data}"
        case {"image_url": str(address)} | {"image_url": {"url": str(address)}}:
            pass
        case _:
            address = ""
    return address if address.startswith("data:image/") else ""


def _about(listed: Listed) -> str:
    agent = "a subagent's" if listed.conversation.agent else ""
    figures = screen.conversation_bill(listed), count(listed.totals.faults, "fault")
    return " · ".join(filter(None, (listed.id, agent, listed.conversation.project, listed.summary.model, *figures)))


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
    if not event.collection:
        return ""
    return f"{count(event.pages_out, 'page')} left, at a price of {_price(event)}. {reason_in_words(event.collection)}."


def _price(event: Event) -> str:
    if event.in_dollars:
        return dollars(event.collection_price)
    return f"{event.collection_price / event.cost:.0%} of the call" if event.cost else "-"


def _faults(event: Event) -> str:
    return f"Faults: {', '.join(f'{number} {kind}' for kind, number in event.faults.items())}." if event.faults else ""
