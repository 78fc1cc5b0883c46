"""Reading one call's usage for signs that its upstream has a quirk. Each function looks for one family of them."""

from pager.core.cache import ONE_HOUR, Usage
from pager.engine.accounts.step import Step
from pager.engine.plan.edits import Edit
from pager.engine.state.forecast import Forecast
from pager.engine.state.upstreams import Quirk, Sign

TELLING = 300  # tokens; fewer say nothing of how they are counted, cached or billed
_TOKENIZERS = (0.6, 1.5)  # reported tokens for an estimated one, as far as a tokenizer alone can explain them


def sign_of_billed_tools(view: Forecast, reported: Usage) -> Sign | None:
    """Whether the reported size includes the tools that we deferred. The tokenizer is unknown, so it takes many."""
    shown, hidden, (least, most) = view.usage.context, view.hidden, _TOKENIZERS
    if hidden < shown / 5:
        return None
    if reported.context < least * (shown + hidden):
        return Sign.AGAINST
    if most * shown < reported.context <= most * (shown + hidden):
        return Sign.FOR
    if not (view.usage.read and reported.read) or min(view.usage.unread, reported.unread) < TELLING:
        return None
    # What is new in this request shows the tokenizer, and the part that was read then shows the rest.
    surplus = reported.read * view.usage.unread / reported.unread - view.usage.read
    return Sign.FOR if abs(surplus - hidden) < hidden / 4 else Sign.AGAINST


def sign_of_billed_lifetime(asked: Usage, billed: Usage) -> Sign | None:
    """Whether a write was billed for another lifetime than its marker's."""
    if min(asked.written, billed.written) < TELLING or (asked.write_5m and asked.write_1h):
        return None
    if asked.write_5m:
        return None if billed.write_5m else Sign.FOR  # that five minutes are honoured says nothing of the hour
    return Sign.AGAINST if billed.write_1h else Sign.FOR


def suspects(step: Step, view: Forecast, reported: Usage) -> list[Quirk]:
    """The quirks that would best explain a miss at this call, and that a hit speaks against."""
    if Edit.LIFETIME in step.edits and (view.ttl >= ONE_HOUR) != (step.conversation.ttl >= ONE_HOUR):
        return [Quirk.MISSES_NEW_LIFETIME, Quirk.MISSES_MIXED_LIFETIMES]
    if step.collection:
        return [Quirk.REWRITES_ALL]
    if Edit.LIFETIME in step.edits:
        return [Quirk.MISSES_MIXED_LIFETIMES]
    if Edit.MARKER in step.edits and reported.read:  # a marker too many can't well lose the whole cache
        return [Quirk.MISSES_MARKER]
    if view.hidden and Edit.PAGES not in step.edits:
        return [Quirk.MISSES_DEFERRED]
    return []
