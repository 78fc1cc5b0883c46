"""Conversations expire whole, the one that has been idle longest first, and never while they are in use."""

from collections.abc import Mapping

from pager.core.cache import DAY, ONE_HOUR
from pager.home.config import StoreLimits

IN_USE = ONE_HOUR  # no prompt cache lives longer, so after that a lost plan costs no extra rewrite
_LOW_WATER = 0.7  # of the size limit: making room should last a while


def expiring[Name](idle: Mapping[Name, float], sizes: Mapping[Name, int], limits: StoreLimits) -> set[Name]:
    """The conversations that must go, given for how many seconds each has been idle.

    `sizes` has the bytes of each if the store is past its size limit, and is empty otherwise.
    """
    expired = {name for name in idle if limits.keep_days and idle[name] > limits.keep_days * DAY}
    kept = sum(sizes.values())
    for name in sorted(idle, key=lambda name: -idle[name]):
        if name in expired or (kept > _LOW_WATER * limits.max_megabytes * 1e6 and idle[name] > IN_USE):
            expired.add(name)
            kept -= sizes.get(name, 0)
    return expired
