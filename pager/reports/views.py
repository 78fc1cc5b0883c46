"""What the model saw at one call, beside what the agent sent. The view is rendered again by the engine's own code."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from pager.core.events import Event
from pager.core.history import Block, Kind, Message, Request
from pager.core.models import bundled_models
from pager.engine.pages.recall import spelt_arguments
from pager.engine.render.view import View
from pager.reports.stored import Stored, StoredPage


def call_report(stored: Stored, event: Event) -> dict[str, Any] | None:
    """None if part of it has been lost."""
    history, plan = stored.history(bytes.fromhex(event.head)), stored.plan(bytes.fromhex(event.plan))
    if not history or not plan:
        return None
    view = View(stored.dialect)
    view.render(Request(event.model, (), (), history), plan, bundled_models()[event.model])
    pages = stored.pages_at(history, plan)
    blocks, rows = _Blocks(pages), []
    for sent, seen in _aligned([link.message for link in history], view.messages):
        rows.append({"sent": blocks.of(sent), "seen": None if seen is sent else blocks.of(seen)})
    # Ledgers also name the pages of the histories that this one has replaced.
    earlier = stored.pages() if plan.earlier else []
    handles = {page.entry.handle for page in [*pages, *earlier]}
    return {"pages": [page.brief() for page in pages], "rows": rows, "handles": sorted(handles)}


def _aligned(history: list[Message], view: list[Message]) -> Iterator[tuple[list[Message], list[Message]]]:
    """Runs of messages, in pairs. A message that passed unchanged is the same object, and gives one list twice."""
    places = {message: place for place, message in enumerate(history)}
    start, inserted = 0, list[Message]()
    for message in view:
        if (place := places.get(message)) is None:
            inserted.append(message)
            continue
        if inserted or place > start:
            yield history[start:place], inserted
        same, start, inserted = [message], place + 1, []
        yield same, same
    if inserted or start < len(history):
        yield history[start:], inserted


class _Blocks:
    """Describes blocks for the dashboard. Each gets a key that is the same at every call, and its page's handle."""

    def __init__(self, pages: Sequence[StoredPage]) -> None:
        entries = [page.entry for page in pages]
        self._handles = {block: entry.handle for entry in entries for block in (entry.tool_call, entry.result)}
        self._met = Counter[bytes]()

    def of(self, messages: Sequence[Message]) -> list[dict[str, Any]]:
        return [self._described(message, block) for message in messages for block in message.blocks]

    def _described(self, message: Message, block: Block) -> dict[str, Any]:
        labels = {
            Kind.TEXT: message.role,
            Kind.TOOL_CALL: f"call: {block.tool}",
            Kind.RESULT: "error" if block.error else "result",
        }
        self._met[block.digest] += 1
        return {
            "key": f"{block.digest[:6].hex()}-{self._met[block.digest]}",
            "label": labels.get(block.kind, block.kind.name.lower()),
            "tokens": block.tokens,
            "text": spelt_arguments(block) or block.text,
            "besides": [*[f"loads {name}" for name in block.references], *["an attachment" for _ in block.media]],
            "handle": self._handles.get(block),
        }
