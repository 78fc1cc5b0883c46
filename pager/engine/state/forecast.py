"""What the cache model expects a request to be billed, in estimated tokens. The reported usage outranks it."""

from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from pager.core.cache import ONE_HOUR, Entries, Markers, PromptCache, Timed, Usage
from pager.engine.render.view import View

_REMEMBERED = 16  # cache entries: so many of the latest, and so many of the longest-lived
_SHARE_SLACK = 0.2  # by which the share of a prompt that is read may differ from the forecast


class Forecast(msgspec.Struct, frozen=True):
    """What we expect of one request's input."""

    usage: Usage
    entries: Entries  # that it writes or renews
    preamble_entries: Entries  # those of them that end before the first message
    hit: int  # the key of the entry that it reads; 0 for none
    end: int  # the key of the prefix that ends at its last marker
    ttl: int  # of that marker; 0 for none
    preamble: int  # tokens before the first message
    fresh: int  # tokens from the newest reply on, which no earlier request had
    hidden: int  # tokens of the tools that we defer, which are outside the prompt
    lasting: int  # tokens up to its last marker of an hour

    def with_hidden_tools(self) -> "Forecast":
        """The same at an upstream that puts deferred tools at the start of the prompt, like any others."""
        first = next((kind for kind in ("read", "write_1h", "write_5m") if getattr(self.usage, kind)), "uncached")
        usage = self.usage + Usage(**{first: self.hidden})
        return replace(self, usage=usage, preamble=self.preamble + self.hidden, hidden=0)

    def with_lifetimes(self, reported: Usage) -> Usage:
        """A report that does not tell its writes apart, with them taken to be for as long as was asked."""
        if self.usage.written:
            long = round(reported.written * self.usage.write_1h / self.usage.written)
        else:
            long = self.written_as(reported.written).write_1h
        return Usage(reported.uncached, reported.read, reported.written - long, long, reported.output)

    def counts_hits_twice(self, reported: Usage) -> bool:
        """Whether a report fits only if its `uncached` is the whole prompt, as some gateways have it."""
        size = self.usage.context
        if not 0 < reported.read <= reported.uncached or self.usage.read < size / 2:
            return False
        share_fits = abs(reported.read / reported.uncached - self.usage.read / size) <= _SHARE_SLACK
        is_nearer_in_size = reported.uncached * reported.context > size**2
        return share_fits and is_nearer_in_size

    def written_as(self, tokens: int) -> Usage:
        """The usage of so many tokens, written at the price of its last marker."""
        if not self.ttl:
            return Usage(uncached=tokens)
        return Usage(write_1h=tokens) if self.ttl >= ONE_HOUR else Usage(write_5m=tokens)


class Forecasts(NamedTuple):
    """The two forecasts of one call: with us and without."""

    view: Forecast
    baseline: Forecast | None  # replay has no use for it


def forecast(view: View, markers: Markers, cache: PromptCache, now: float, minimum: int) -> Forecast:
    """What a view with these markers would be billed by this cache. `minimum` is the least that the model caches."""
    prompt, opening = view.prompt, view.starts[0]
    usage, entries = cache.preview(prompt, markers, now, minimum)
    positions = {key: prompt.positions[key] for key in entries}
    hits = [key for key, position in positions.items() if prompt.tokens[position] == usage.read]
    last = max(markers, default=0)
    return Forecast(
        usage,
        entries,
        preamble_entries={key: ttl for key, ttl in entries.items() if positions[key] <= opening},
        hit=hits[0] if hits else 0,
        end=prompt.keys[last],
        ttl=markers.get(last, 0),
        preamble=prompt.tokens[opening],
        fresh=view.tokens - prompt.tokens[view.newest_position],
        hidden=view.hidden_tokens,
        lasting=prompt.tokens[max([marker for marker, ttl in markers.items() if ttl >= ONE_HOUR], default=0)],
    )


def last_requests_entries(view: View, markers: Markers, time: float) -> Timed:
    """The entries to assume of a cache that we know nothing of. To take it for empty would be to collect."""
    if not markers or view.newest_position <= view.starts[0]:
        return {}
    positions = [*[marker for marker in markers if marker <= view.starts[0]], view.newest_position]
    return {view.prompt.keys[position]: (time, min(markers.values())) for position in positions}


def scaled(usage: Usage, scale: float) -> Usage:
    """The input of `usage`, in tokens of another size."""
    return Usage(*[round(tokens * scale) for tokens in (usage.uncached, usage.read, usage.write_5m, usage.write_1h)])


def remembered(cache: Timed | None, entries: Entries, now: float) -> Timed:
    """The few entries that later requests could hit."""
    kept = {key: entry for key, entry in (cache or {}).items() if now - entry[0] <= entry[1] and key not in entries}
    kept |= {key: (now, ttl) for key, ttl in entries.items()}
    if len(kept) > 3 * _REMEMBERED:
        lasting = sorted(kept, key=lambda key: sum(kept[key]))[-_REMEMBERED:]
        wanted = {*lasting, *list(kept)[-_REMEMBERED:]}
        return {key: entry for key, entry in kept.items() if key in wanted}
    return kept
