"""What the cache's lifetimes cost: the hour where it was bought, and pauses where it was not."""

import msgspec

from pager.core.cache import ONE_HOUR, Usage
from pager.core.models import Model
from replay.audit.breaks import PAUSE, Break


class Writes(msgspec.Struct, frozen=True, gc=False):
    """Some writes to the cache, and what they cost more than they would have with the other lifetime."""

    calls: int = 0
    tokens: int = 0
    dollars: float | None = None  # None if none of them has a price

    def __add__(self, other: "Writes") -> "Writes":
        priced = [each.dollars for each in (self, other) if each.dollars is not None]
        return Writes(self.calls + other.calls, self.tokens + other.tokens, sum(priced) if priced else None)


def hour_writes(usage: Usage, lost: int, model: Model, *, priced: bool) -> Writes:
    """What a call wrote for the hour, but for the `lost` tokens that it wrote again after a break."""
    tokens = usage.write_1h - lost
    if tokens <= 0:
        return Writes()
    prices = model.prices_at(usage.context)
    return Writes(1, tokens, tokens * (prices.write_1h - prices.write_5m) / 1e6 if priced else None)


def pause_rewrites(broken: Break, model: Model) -> Writes:
    """A break's rewrite, if the hour would have outlasted its pause. An automatic cache offers no such choice."""
    if broken.cause != PAUSE or broken.pause > ONE_HOUR or model.caching != "marked":
        return Writes()
    return Writes(1, broken.tokens, broken.dollars)
