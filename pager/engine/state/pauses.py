"""How often a conversation's user pauses for longer than the short cache lasts."""

import msgspec

from pager.core.cache import FIVE_MINUTES, ONE_HOUR

_USUAL_RATE = 0.025  # pauses for each call, in public transcripts
_USUAL_WEIGHT = 40  # calls: the conversation's own rate counts as much once it is this long


class Pauses(msgspec.Struct, frozen=True, array_like=True):
    """The gaps in one conversation that only the hour would outlast."""

    calls: int = 0
    count: int = 0

    def after(self, gap: float) -> "Pauses":
        """The counts with one more call, which came so many seconds after the last."""
        return Pauses(self.calls + 1, self.count + 1 if FIVE_MINUTES < gap <= ONE_HOUR else self.count)

    @property
    def rate(self) -> float:
        """The pauses to expect for each call."""
        return (self.count + _USUAL_RATE * _USUAL_WEIGHT) / (self.calls + _USUAL_WEIGHT)
