"""What the model saw at one call, beside what the agent sent. The view is rendered again by the engine's own code."""

from collections.abc import Iterator, Sequence
from typing import Any

from pager.core.events import Event
from pager.core.history import Block, Kind, Message, Request
from pager.core.models import bundled_models
from pager.engine.pages.recall import spelt_arguments
from pager.engine.render.view import View
from pager.reports.stored import Stored

_MAX_CHARACTERS = 20_000  # of one block


def call_report(stored: Stored, event: Event) -> dict[str, Any] | None:
    """None if part of it has been lost."""
    history, plan = stored.history(bytes.fromhex(event.head)), stored.plan(bytes.fromhex(event.plan))
    if not history or not plan:
        return None
    view = View(stored.dialect)
    view.render(Request(event.model, (), (), history), plan, bundled_models()[event.model])
    rows = _aligned([link.message for link in history], view.messages)
    return {
        "pages": [page.brief() for page in stored.pages_at(history, plan)],
        "rows": [{"sent": _blocks(sent), "seen": None if seen is sent else _blocks(seen)} for sent, seen in rows],
    }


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


def _blocks(messages: Sequence[Message]) -> list[dict[str, Any]]:
    return [_block(message, block) for message in messages for block in message.blocks]


def _block(message: Message, block: Block) -> dict[str, Any]:
    labels = {
        Kind.TEXT: message.role,
        Kind.TOOL_CALL: f"call: {block.tool}",
        Kind.RESULT: "error" if block.error else "result",
    }
    text = spelt_arguments(block) or block.text
    if len(text) > _MAX_CHARACTERS:
        text = f"{text[:_MAX_CHARACTERS]}\n[{len(text) - _MAX_CHARACTERS:,} more characters are not shown here]"
    return {"label": labels.get(block.kind, block.kind.name.lower()), "tokens": block.tokens, "text": text}
