"""Choosing how long a prompt is cached: five minutes or an hour.

A marker for an hour finds no entry of five minutes, so to go up is to write again all that is cached only briefly.
Hence the one rule that makes retiming safe: a marker gets the hour only where no such stretch is warm before it. In
practice that is when the cache is cold, or when a collection rewrites the stretch anyway. Going down is free at first.
"""

from pager.core.cache import FIVE_MINUTES, ONE_HOUR
from pager.core.history import Kind
from pager.core.models import Prices
from pager.engine.plan.edits import Edit
from pager.engine.planning.interface import MarkerPass
from pager.engine.planning.options import Retiming
from pager.engine.planning.situation import Situation
from pager.engine.state.pauses import Pauses
from pager.engine.state.upstreams import Quirk

_STAY = 30  # calls for which a token stays at the end of the view, until a collection rewrites it or takes it


class ChooseLifetimes(MarkerPass):
    """Sets the times to live, in a conversation that is being paged, where a collection follows each expiry.

    With `retime` at `last`, the end of the view may get five minutes. With `all`, what precedes it also gets the hour
    once the conversation has paused: that survives a collection, so the next pause repays its premium.
    """

    edit = Edit.LIFETIME
    pausable = False  # a warm stretch of five minutes goes on, since to end it is to rewrite it

    def mark(self, situation: Situation, markers: dict[int, int]) -> dict[int, int]:
        view, beliefs, conversation = situation.view, situation.beliefs, situation.conversation
        scope = _scope(situation) if situation.plan.out else "none"
        if (scope == "none" and not beliefs.keeps_short_lifetime) or not _may_retime(situation):
            return markers
        pauses = conversation.pauses.after(beliefs.now - conversation.used)
        # Only where a pause has been seen to empty the cache. With the hour, we could never tell.
        expires = situation.setup.in_shadow or Quirk.LONG_LIFE in beliefs.upstream.refuted
        may_lengthen = scope == "all" and pauses.count > 0 and expires
        cache, last = beliefs.cache(view), max(markers)
        lasting = cache.find(view.prompt, last, 1, beliefs.now, ONE_HOUR)
        if cache.find(view.prompt, last, 1, beliefs.now) > lasting:
            kept = lasting if may_lengthen else max(lasting, view.starts[0])
            return markers | {position: FIVE_MINUTES for position in markers if position > kept}
        if scope == "none":
            return markers
        earlier = dict.fromkeys(markers, ONE_HOUR) if may_lengthen else markers
        return earlier | {last: markers[last] if _hour_pays(situation.model.prices, pauses) else FIVE_MINUTES}


def is_retiming(situation: Situation) -> bool:
    """Whether the lifetimes of this request may be of our choosing."""
    return _scope(situation) != "none" or situation.beliefs.keeps_short_lifetime


def _scope(situation: Situation) -> Retiming:
    if situation.is_paused or not situation.beliefs.allow(Edit.LIFETIME):
        return "none"
    return situation.options.retime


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


def _hour_pays(prices: Prices, pauses: Pauses) -> bool:
    """For a token at the end of the view: its premium, against writing it again after each pause while it stays."""
    return prices.write_1h - prices.write_5m <= pauses.rate * _STAY * (prices.write_5m - prices.read)
