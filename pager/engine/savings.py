"""What a call would have cost without us.

The cost with us is what the API reported. The cost without is that, plus the difference that the cache model sees
between the history and the view, so the model's errors mostly cancel. A miss that it did not foresee is blamed on us
if we have edited the conversation.
"""

from dataclasses import dataclass

from msgspec.structs import replace

from pager.cache import Entries, Timed, Usage
from pager.models import Model

_REMEMBERED = 16  # cache entries: so many of the latest, and so many of the longest-lived
_NOISE = 0.1  # a read may fall short of the estimate by this share, and by a cache's minimum, without being a miss


@dataclass(frozen=True, slots=True)
class Forecast:
    """A request's input by the cache model, in estimated tokens."""

    usage: Usage
    entries: Entries


def scaled(usage: Usage, scale: float) -> Usage:
    return Usage(*[round(tokens * scale) for tokens in (usage.uncached, usage.read, usage.write_5m, usage.write_1h)])


def missed_tokens(reported: Usage, view: Forecast, model: Model) -> int:
    """Those that we expected to be read from the cache, and were not."""
    expected = view.usage.read * reported.context / max(view.usage.context, 1)
    short = expected - reported.read
    return round(short) if short > _NOISE * expected + model.cache_minimum else 0


def without_us(reported: Usage, view: Forecast, history: Forecast, model: Model, *, edited: bool) -> tuple[float, int]:
    """The cost and the context."""
    scale = reported.context / max(view.usage.context, 1)
    plain = replace(scaled(history.usage, scale), output=reported.output)
    surprise = model.cost(replace(reported, output=0)) - model.cost(scaled(view.usage, scale))
    if edited and (missed := missed_tokens(reported, view, model)):
        write = Usage(write_1h=missed) if reported.write_1h else Usage(write_5m=missed)
        surprise -= model.cost(write) - model.cost(Usage(read=missed))
    return max(model.cost(plain) + surprise, model.cost(Usage(output=reported.output))), plain.context


def remembered(cache: Timed | None, entries: Entries, now: float) -> Timed:
    """The few entries that later requests could hit."""
    kept = {key: entry for key, entry in (cache or {}).items() if now - entry[0] <= entry[1] and key not in entries}
    kept |= {key: (now, ttl) for key, ttl in entries.items()}
    if len(kept) > 3 * _REMEMBERED:
        lasting = sorted(kept, key=lambda key: sum(kept[key]))[-_REMEMBERED:]
        wanted = {*lasting, *list(kept)[-_REMEMBERED:]}
        return {key: entry for key, entry in kept.items() if key in wanted}
    return kept


def unpaged_usage(reported: Usage, view: Forecast, history: Forecast, *, edited: bool) -> Usage:
    """What the history would have been billed as. Until we edit it, the cache's real hits and misses are its own."""
    plain = replace(scaled(history.usage, reported.context / max(view.usage.context, 1)), output=reported.output)
    if edited:
        return plain
    ours, counts = max(reported.context - plain.context, 0), []
    for tokens in (reported.read, reported.write_1h, reported.write_5m, reported.uncached):  # our tool comes first
        counts.append(max(tokens - ours, 0))
        ours = max(ours - tokens, 0)
    read, write_1h, write_5m, uncached = counts
    return Usage(uncached, read, write_5m, write_1h, reported.output)
