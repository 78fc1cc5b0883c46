"""The circuit breaker on money. It pauses a conversation's policy when the reported usage contradicts our sums.

A collection is an investment, so a loss alone proves nothing. A loss counts once it is large, and more than the
smaller view or the longer lifetime could still repay. Misses of the cache that we did not foresee count at once, if
they keep coming.
"""

import msgspec

_MISSES, _RECENT = 3, 8  # so many of so many calls
_TOLERANCE = 0.1  # of the bill without us: the estimate is no better than this
_HORIZON = 120  # calls in which a loss must be repaid
_PAUSE_CALLS, _PAUSE_SECONDS = 30, 1800.0  # whichever passes first
_DOUBLINGS = 3  # of the pause, at one for each further trip


class Bill(msgspec.Struct, frozen=True, kw_only=True):
    """What one call cost, in dollars."""

    cost: float
    cost_without: float
    rent_saved: float  # on the tokens that are out, as it will be at every later call
    missed: bool
    insured: float = 0.0  # what the next pause would save, since we asked for the hour


class Breaker(msgspec.Struct, frozen=True, omit_defaults=True):
    """One conversation's account with the breaker. It runs from the first edit, and afresh from each pause's end."""

    cost: float = 0.0
    cost_without: float = 0.0
    in_debt: int = 0  # calls since the account was last even
    misses: tuple[bool, ...] = ()
    trips: int = 0
    reason: str = ""  # for the last of them
    pause_calls: int = 0  # that are left
    pause_end: float = 0.0

    def is_open(self, now: float) -> bool:
        """Whether optional edits are paused."""
        return self.pause_calls > 0 and now < self.pause_end

    def after(self, bill: Bill, now: float) -> "Breaker":
        """The account with one more call, which may open the breaker."""
        if self.is_open(now):
            return msgspec.structs.replace(self, pause_calls=self.pause_calls - 1)
        cost, without = self.cost + bill.cost, self.cost_without + bill.cost_without
        in_debt, misses = self.in_debt + 1 if cost > without else 0, (*self.misses, bill.missed)[-_RECENT:]
        repayable = max(bill.rent_saved, 0) * max(_HORIZON - in_debt, 0) + bill.insured
        if (missed := misses.count(True)) >= _MISSES:
            return self.tripped(f"{missed} of its last {len(misses)} views missed the prompt cache", now)
        if in_debt >= _RECENT and cost - without > repayable + _TOLERANCE * without > 0:
            return self.tripped("paging has cost more than it saved, and more than it can still repay", now)
        return Breaker(cost, without, in_debt, misses, self.trips)

    def tripped(self, reason: str, now: float) -> "Breaker":
        """The breaker opened now, for longer than the last time."""
        factor = 2 ** min(self.trips, _DOUBLINGS)
        calls, end = _PAUSE_CALLS * factor, now + _PAUSE_SECONDS * factor
        return Breaker(trips=self.trips + 1, reason=reason, pause_calls=calls, pause_end=end)
