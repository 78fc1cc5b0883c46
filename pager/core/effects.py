"""The ways in which our edits change a bill. A saving or a loss is shown as the sum of these."""

import enum


class Effect(enum.StrEnum):
    """The names are stored, in events and in their sums."""

    HISTORY = "history"  # less of it was sent
    REWRITES = "rewrites"  # a collection made the cache be written again
    TOOLS = "tools"  # fewer definitions were sent, less the price of changing them
    LIFETIMES = "lifetimes"  # our cache markers and their lifetimes
    EXTRA_CALLS = "calls"  # that only fetched what we had taken out
    MISSES = "misses"  # of the cache, that we answer for
