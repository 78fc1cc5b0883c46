"""Keeping the view under a limit, whatever the policy says: the model's window, or the user's lower ceiling."""

from pager.engine.plan.plan import Change
from pager.engine.planning.collector import Collector
from pager.engine.planning.options import Pins
from policies import Page

_NEARLY = 0.85  # of a ceiling. From here, a moment that interrupts no reasoning is not let pass
_REFILL = 0.4  # of the room that there is, so that the next forced collection is far off
_WORTHWHILE = 0.05  # of a ceiling that is passed anyway: no thinking is given up for less


def make_room(collector: Collector, limit: float, pins: Pins, *, hard: bool) -> Change | None:
    """The oldest pages leave first, and those that the user pinned last. Past a `hard` limit the API would refuse."""
    view = collector.view
    over = view.tokens > limit
    if not over and (hard or view.tokens <= _NEARLY * limit or not collector.is_safe):
        return None
    pinned = {page for page in collector.candidates if pins.hold(page, page.file)}
    loose = [page for page in collector.candidates if page not in pinned]
    leaving = view.thoughts if collector.model.sheds_thinking else ()
    size = view.tokens - sum([thought.tokens for thought in leaving])
    least = size - sum([page.tokens for page in loose])
    goal = least + _REFILL * max(limit - least, 0)
    pages: list[Page] = []
    for page in loose:
        if size > goal or not pages:
            pages.append(page)
            size -= page.tokens
    major = size > _NEARLY * limit and view.ledger_tokens > 0
    for page in collector.candidates:
        if over and page in pinned and size - major * view.ledger_tokens > _NEARLY * limit:
            pages.append(page)
            size -= page.tokens
    freed = collector.quote(pages, major).freed
    if not hard and freed < _WORTHWHILE * limit and not (over and view.tokens - freed <= limit):
        return None
    return collector.collect(pages, major, "window" if hard else "ceiling", forced=True)
