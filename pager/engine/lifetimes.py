"""Choosing how long a prompt is cached: five minutes or an hour.

The hour costs more on what is new in a request, and insures the whole prefix against a pause. So it is bought when
little is new or much is at stake. That an hour's entry on top of a five-minute one lives its hour follows from the
documented billing, and is checked against the reported usage: see `Pauses.after`.
"""

from dataclasses import dataclass

import msgspec

from pager.cache import FIVE_MINUTES, ONE_HOUR, PromptCache
from pager.engine.options import Retiming
from pager.engine.view import View
from pager.models import Prices

_USUAL_RATE = 0.025  # pauses for each call, in public transcripts
_USUAL_WEIGHT = 40  # calls: the conversation's own rate counts as much once it is this long
_CALLS_EXPOSED = 2  # about how long it is until the next cheap chance to insure


class Pauses(msgspec.Struct, frozen=True, array_like=True):
    """The gaps in one conversation that only the hour would outlast."""

    calls: int = 0
    count: int = 0
    insurable: bool = True

    def after(self, gap: float, *, missed: bool) -> "Pauses":
        paused = FIVE_MINUTES < gap <= ONE_HOUR
        return Pauses(self.calls + 1, self.count + paused, self.insurable and not (paused and missed))

    @property
    def rate(self) -> float:
        return (self.count + _USUAL_RATE * _USUAL_WEIGHT) / (self.calls + _USUAL_WEIGHT)


@dataclass(frozen=True, slots=True)
class Lifetimes:
    """For one request."""

    view: View
    cache: PromptCache
    now: float
    pauses: Pauses
    prices: Prices

    def choose(self, markers: dict[int, int], scope: Retiming) -> dict[int, int]:
        if scope == "none" or not self.pauses.insurable:
            return markers
        if scope == "all" and self.pauses.count:
            markers = dict.fromkeys(
                markers, ONE_HOUR
            )  # on all of them, since a time to live may not rise along a prompt
        *earlier, last = sorted(markers)
        if markers[last] != ONE_HOUR:
            return markers
        hit = self.cache.find(self.view.prompt, last, 1, self.now)
        return markers if self._hour_pays(hit, max([hit, *earlier]), last) else markers | {last: FIVE_MINUTES}

    def _hour_pays(self, hit: int, start: int, last: int) -> bool:
        """For what is written from `start` to `last`."""
        tokens, prices = self.view.prompt.tokens, self.prices
        lasting = start if start > hit else self.cache.find(self.view.prompt, hit, 1, self.now + FIVE_MINUTES + 1)
        premium = (prices.write_1h - prices.write_5m) * (tokens[last] - tokens[start])
        loss = (prices.write_5m - prices.read) * (tokens[last] - tokens[lasting])
        return premium <= self.pauses.rate * _CALLS_EXPOSED * loss
