"""Choosing how long a prompt is cached: five minutes or an hour.

A marker for an hour finds no entry of five minutes, so to go up is to write again all that is held only briefly. Hence
the one rule that makes retiming safe: a marker gets the hour only where no such stretch is warm before it. In practice
that is when the cache is cold, or when a collection rewrites the stretch anyway. Going down costs nothing at once.
"""

from dataclasses import dataclass

import msgspec

from pager.core.cache import FIVE_MINUTES, ONE_HOUR, PromptCache
from pager.core.models import Prices
from pager.engine.planning.options import Retiming
from pager.engine.render.view import View

_USUAL_RATE = 0.025  # pauses for each call, in public transcripts
_USUAL_WEIGHT = 40  # calls: the conversation's own rate counts as much once it is this long
_STAY = 30  # calls for which a token stays at the end of the view, until a collection rewrites it or takes it


class Pauses(msgspec.Struct, frozen=True, array_like=True):
    """The gaps in one conversation that only the hour would outlast."""

    calls: int = 0
    count: int = 0

    def after(self, gap: float) -> "Pauses":
        return Pauses(self.calls + 1, self.count + 1 if FIVE_MINUTES < gap <= ONE_HOUR else self.count)

    @property
    def rate(self) -> float:
        return (self.count + _USUAL_RATE * _USUAL_WEIGHT) / (self.calls + _USUAL_WEIGHT)


@dataclass(frozen=True, slots=True)
class Lifetimes:
    """Chooses the times to live of one request's markers."""

    view: View
    cache: PromptCache
    now: float
    pauses: Pauses  # up to this request
    prices: Prices
    expires: bool  # a pause has been seen to empty this upstream's cache. With the hour, we could never tell

    def choose(self, markers: dict[int, int], scope: Retiming, *, is_holding: bool) -> dict[int, int]:
        """Only for a conversation that is being paged, in which a collection follows each expiry.

        With `last`, the end of the view may get five minutes. With `all`, what precedes it also gets the hour once
        the conversation has paused: that survives a collection, so the next pause repays its premium.
        `is_holding` keeps a warm stretch of five minutes, whatever the scope.
        """
        is_free = scope != "none" and bool(self.view.plan.out)
        if not (is_free or is_holding):
            return markers
        may_lengthen = is_free and scope == "all" and self.pauses.count > 0 and self.expires
        prompt, last = self.view.prompt, max(markers)
        lasting = self.cache.find(prompt, last, 1, self.now, ONE_HOUR)
        if self.cache.find(prompt, last, 1, self.now) > lasting:
            kept = lasting if may_lengthen else max(lasting, self.view.starts[0])
            return markers | {position: FIVE_MINUTES for position in markers if position > kept}
        if not is_free:
            return markers
        earlier = dict.fromkeys(markers, ONE_HOUR) if may_lengthen else markers
        return earlier | {last: markers[last] if self._hour_pays else FIVE_MINUTES}

    @property
    def _hour_pays(self) -> bool:
        """For a token at the end of the view: its premium, against writing it again after each pause while it stays."""
        prices = self.prices
        return prices.write_1h - prices.write_5m <= self.pauses.rate * _STAY * (prices.write_5m - prices.read)
