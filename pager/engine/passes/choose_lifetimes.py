"""Choosing how long a prompt is cached: five minutes or an hour.

A marker for an hour finds no entry of five minutes, so to go up is to write again all that is cached only briefly.
Hence the one rule that makes retiming safe: a stretch keeps its lifetime for as long as it is warm. Only what is written
anew gets a choice: at the first request, after an expiry, and in a collection. See planning/lifetimes.py for that.
"""

from pager.core.cache import FIVE_MINUTES, ONE_HOUR
from pager.core.history import Kind
from pager.engine.plan.edits import Edit
from pager.engine.planning.interface import MarkerPass
from pager.engine.planning.lifetimes import Lifetimes, best_lifetimes, retiming
from pager.engine.planning.situation import Situation


class ChooseLifetimes(MarkerPass):
    """Sets the times to live: the hour for what will be wanted after a pause, and five minutes for the rest."""

    edit = Edit.LIFETIME
    pausable = False  # a warm stretch of five minutes goes on, since to end it is to rewrite it

    def mark(self, situation: Situation, markers: dict[int, int]) -> dict[int, int]:
        view, beliefs = situation.view, situation.beliefs
        is_ours = retiming(situation) != "none"
        if not (is_ours or beliefs.keeps_short_lifetime) or not _may_retime(situation):
            return markers
        cache, last = beliefs.cache(view), max(markers)
        warm = cache.find(view.prompt, last, 1, beliefs.now)
        lasting = cache.find(view.prompt, last, 1, beliefs.now, ONE_HOUR)
        if warm > lasting:
            return _split(situation, markers, lasting, Lifetimes(FIVE_MINUTES, FIVE_MINUTES))
        if not is_ours:
            return markers
        if warm >= view.newest_position > max(view.frontier.position, view.starts[0]):  # the end is an hour's
            return _split(situation, markers, lasting, Lifetimes(ONE_HOUR, ONE_HOUR))
        before_last = max([position for position in markers if position < last], default=last)
        chosen = best_lifetimes(situation, Lifetimes(markers[before_last], markers[last]))
        return _split(situation, markers, lasting, chosen)


def _split(situation: Situation, markers: dict[int, int], lasting: int, after: Lifetimes) -> dict[int, int]:
    """The markers with the hour up to `lasting`, the last entry that has it, and with the given lifetimes from there."""
    view, last = situation.view, max(markers)
    chosen = {position: after.end if position == last else after.survivors for position in markers}
    # The shared prefix is warm whatever we ask for.
    is_own = view.prompt.keys[lasting] != view.shared and retiming(situation) == "all"
    for position in markers:
        if position <= lasting:
            chosen[position] = ONE_HOUR if is_own else max(markers[position], after.survivors)
    return chosen


def _may_retime(situation: Situation) -> bool:
    """Whether the client caches its messages, with markers that are simple enough for us to change."""
    request, view, dialect = situation.request, situation.view, situation.dialect
    if request.caching != "marked":
        return False
    positions = [position for position, _ in view.markers if position > view.starts[0]]
    if request.auto_marker:
        return view.prompt.end not in positions
    # One inside a result would stay as it is, beside ours.
    results = [block for block in map(view.block_at, positions) if block.kind is Kind.RESULT]
    return bool(positions) and not any(dialect.block(bytes(dialect.marked(b, 0).wire)).markers for b in results)
