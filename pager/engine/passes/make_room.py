"""Keeping the view under a limit, whatever the turn or the policy: the model's window, or the user's lower ceiling."""

from pager.engine.pages.entry import Entry
from pager.engine.plan.edits import Edit
from pager.engine.planning.collector import Collector
from pager.engine.planning.interface import PlanPass
from pager.engine.planning.proposal import Proposal
from pager.engine.planning.situation import Situation

_NEARLY = 0.85  # of a ceiling. From here, a moment that interrupts no reasoning is not let pass
_REFILL = 0.4  # of the room that there is, so that the next forced collection is far off
_WORTHWHILE = 0.05  # of a ceiling that is passed anyway: no thinking is given up for less


class KeepCeiling(PlanPass):
    """Collects when the view nears the user's `max_context`, whatever that costs."""

    edit = Edit.PAGES
    pausable = False
    keeps_limit = True

    def propose(self, situation: Situation) -> Proposal | None:
        limit, tokens = situation.estimated(situation.options.max_context), situation.view.tokens
        if not _has_ceiling(situation) or tokens <= _NEARLY * limit:
            return None
        collector = Collector(situation, forced=True)
        if tokens <= limit and not collector.is_safe:
            return None
        pages, major = _oldest(situation, collector, limit)
        freed = collector.quote(pages, major).freed
        gets_under = tokens - freed <= limit < tokens
        return collector.collect(pages, major, "ceiling") if freed >= _WORTHWHILE * limit or gets_under else None

    def failure(self, situation: Situation) -> str:
        ceiling = situation.options.max_context
        if not _has_ceiling(situation) or situation.view.tokens * situation.conversation.scale <= ceiling:
            return ""
        return (
            f"what can never be paged out is over the ceiling of {ceiling:,} tokens: "
            "raise --max-context, or compact the conversation"
        )


class FitWindow(PlanPass):
    """Collects when the view is too large for the model, and the API would refuse it."""

    edit = Edit.PAGES
    pausable = False
    keeps_limit = True

    def propose(self, situation: Situation) -> Proposal | None:
        if not _is_past_window(situation):
            return None
        collector = Collector(situation, forced=True)
        pages, major = _oldest(situation, collector, situation.estimated(situation.model.window))
        return collector.collect(pages, major, "window")

    def failure(self, situation: Situation) -> str:
        if _is_past_window(situation):
            return "what can never be paged out nearly fills the window: compact the conversation"
        return ""


def _has_ceiling(situation: Situation) -> bool:
    return 0 < situation.options.max_context < situation.model.window and situation.request.is_main


def _is_past_window(situation: Situation) -> bool:
    return situation.room < 0 and not situation.only_counts


def _oldest(situation: Situation, collector: Collector, limit: float) -> tuple[list[Entry], bool]:
    """The pages to take out, and whether the ledgers must shrink too. Those that the user pinned go last."""
    view = situation.view
    pinned = {entry: None for entry in collector.candidates if situation.pinned.covers(entry)}
    loose = [entry for entry in collector.candidates if entry not in pinned]
    size = view.tokens - sum([thought.tokens for thought in situation.thinking.sheddable(view.thoughts)])
    least = size - sum([entry.tokens for entry in loose])
    goal = least + _REFILL * max(limit - least, 0)
    pages: list[Entry] = []
    for entry in loose:
        if size > goal or not pages:
            pages.append(entry)
            size -= entry.tokens
    # A major one also folds the tool calls, and their thinking, that stayed when their results left.
    has_masks = not collector.calls_stay and any(not out.run for out in situation.plan.out.values())
    major = size > _NEARLY * limit and (view.ledger_tokens > 0 or has_masks)
    if major:
        size -= view.ledger_tokens
    for entry in pinned:
        if view.tokens > limit and size > _NEARLY * limit:
            pages.append(entry)
            size -= entry.tokens
    return pages, major
