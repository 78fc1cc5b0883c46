"""Splitting one call's saving by its causes. The parts add up to the saving that savings.py found.

Edits work together, so any split needs an order. This one goes from the baseline to the view in three moves:

1. The prompt shrinks. Each token that goes is worth what the baseline would have paid for it.
2. What is written to the cache gets our lifetimes in place of the client's.
3. What is left is a difference in what the cache had, and goes to its likeliest cause.
"""

from collections import defaultdict

from msgspec.structs import replace

from pager.core.cache import Usage
from pager.core.effects import Effect
from pager.engine.accounts.step import Outcome, Step
from pager.engine.plan.edits import Edit
from pager.engine.state.forecast import Forecast

_OF_MARKERS = frozenset([Edit.MARKER, Edit.LIFETIME])
_OF_HISTORY = frozenset([Edit.PAGES, Edit.CUTS, Edit.THINKING, Edit.NOTICES])


def effects_of(step: Step, reported: Usage, outcome: Outcome) -> dict[str, float]:
    """The dollars that each `Effect` saved in one call. A loss is negative."""
    baseline, unpaged = step.forecast_without, outcome.unpaged
    if not outcome.saved:
        return {}
    if step.follows_repeats or not (baseline and unpaged):  # only a round trip has no counterpart
        return {Effect.EXTRA_CALLS: outcome.saved}
    effects: dict[str, float] = defaultdict(float)
    if outcome.tokens_saved:
        of_tools, of_history = _worth_of_unsent(step, baseline, unpaged, outcome.tokens_saved)
        effects[Effect.TOOLS] += of_tools
        effects[_shrinking(step)] += of_history
    if Edit.LIFETIME in step.edits:
        prices = step.model.prices_at(reported.context)
        written = Usage(write_5m=reported.write_5m, write_1h=reported.write_1h)
        effects[Effect.LIFETIMES] += prices.cost(baseline.written_as(reported.written)) - prices.cost(written)
    rest = outcome.saved - sum(effects.values())
    effects[_cause_of(rest, step, outcome)] += rest
    return {effect: dollars for effect, dollars in effects.items() if dollars}


def _worth_of_unsent(step: Step, baseline: Forecast, unpaged: Usage, tokens: int) -> tuple[float, float]:
    """What the baseline would have paid for the tokens that we did not send: of its tools, and of its history."""
    prices, scale = step.model.prices_at(unpaged.context), unpaged.context / max(baseline.usage.context, 1)
    unread_price = prices.cost(replace(unpaged, read=0, output=0)) / max(unpaged.unread, 1)

    def worth(size: int, unread: int) -> float:
        return unread * unread_price + prices.cost(Usage(read=size - unread))

    tools = round((baseline.preamble - step.forecast.preamble) * scale) if Edit.TOOLS in step.edits else 0
    unread_tools = max(tools - unpaged.read, 0)  # the cache is read from the start of the prompt, where they are
    expired = unpaged.unread - unread_tools - round(baseline.fresh * scale)
    return worth(tools, unread_tools), worth(tokens - tools, max(min(tokens - tools, expired), 0))


def _shrinking(step: Step) -> Effect:
    """Where only tools are deferred, the history differs by those that were loaded."""
    is_only_tools = Edit.TOOLS in step.edits and not step.edits & _OF_HISTORY
    return Effect.TOOLS if is_only_tools else Effect.HISTORY


def _cause_of(rest: float, step: Step, outcome: Outcome) -> Effect:
    if rest < 0 and outcome.missed:
        return Effect.MISSES
    if rest < 0 and step.collection:
        return Effect.REWRITES
    if rest < 0 and step.changes_tools and Edit.TOOLS in step.edits:
        return Effect.TOOLS
    if step.compacting:  # the client was spared a compaction
        return Effect.HISTORY
    is_view_same = step.edits <= _OF_MARKERS
    return Effect.LIFETIMES if is_view_same or Edit.LIFETIME in step.edits else _shrinking(step)
