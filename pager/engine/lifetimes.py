"""Choosing how long the newest part of the prompt is cached, where the client asks for an hour.

The hour costs more on what is new in a request, and insures the whole prefix against a pause. So it is bought when
little is new or much is at stake. That an hour's entry on top of a five-minute one lives its hour follows from the
documented billing, and is checked against the reported usage: see `Pauses.after`.
"""

import msgspec

from pager.cache import FIVE_MINUTES, ONE_HOUR, Prompt, PromptCache
from pager.models import Prices

_USUAL_RATE = 0.025  # pauses for each call, in public transcripts
_USUAL_WEIGHT = 40  # calls: the conversation's own rate counts as much once it is this long
_CALLS_EXPOSED = 3  # about how long it is until the next cheap chance to insure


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


def short_will_do(
    prompt: Prompt, marker: int, insured: int, cache: PromptCache, now: float, pauses: Pauses, prices: Prices
) -> bool:
    """For the last marker. The one before it, at `insured`, keeps its hour."""
    hit = cache.find(prompt, marker, 1, now)
    lasting = cache.find(prompt, hit, 1, now + FIVE_MINUTES + 1)
    tokens = prompt.tokens
    new = tokens[marker] - tokens[max(hit, insured)]
    at_stake = tokens[marker] - tokens[lasting if insured <= hit else insured]
    premium = (prices.write_1h - prices.write_5m) * new
    return pauses.insurable and premium > pauses.rate * _CALLS_EXPOSED * (prices.write_5m - prices.read) * at_stake
