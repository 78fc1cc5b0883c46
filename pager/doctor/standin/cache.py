"""The prompt cache of the Messages stand-in. It shares no code with the engine's forecast, so it can contradict that.

- An entry is a prefix with a lifetime. It is written only at a marker, and only if it has the model's minimum size.
- Each marker looks back for the longest entry that is alive. A 5m marker finds both lifetimes, and a 1h marker only 1h.
- What a marker finds is renewed, for the entry's own lifetime. Shorter entries that are only read through are not.
- Tokens up to the last 1h marker are a 1h write, unless a 1h entry that was found holds them.
- The other tokens up to the last marker are a 5m write, unless any entry that was found holds them.
- What is left up to the last marker is read, and what follows it is uncached.

No recorded usage shows a 1h marker in a stretch that a later 5m marker finds in a 5m entry. The dearer reading applies:
that stretch is written again, so nothing gains the hour for free.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pager.core.cache import Usage
from pager.doctor.standin.prompt import Lifetime, Marker, Prefixes
from pager.doctor.standin.recent import Recent
from pager.doctor.standin.rules import CacheRules

MAX_ENTRIES = 100_000


class _Entry(NamedTuple):
    """An entry, by its place in the prompt at hand."""

    end: int
    lifetime: Lifetime


class Cache:
    """The entries of one workspace, and the prefixes that other users keep warm."""

    def __init__(self) -> None:
        self._last_used: Recent[tuple[bytes, Lifetime], float] = Recent(MAX_ENTRIES)
        self._shared: set[bytes] = set()

    def share(self, keys: Iterable[bytes]) -> None:
        self._shared.update(keys)

    def lose(self) -> None:
        """Forget the workspace's entries. Other users still keep theirs warm."""
        self._last_used.clear()

    def bill(self, prompt: Prefixes, markers: Sequence[Marker], minimum: int, now: float, rules: CacheRules) -> Usage:
        """Read and write the entries of one request, and return how its input is billed."""
        cacheable = [marker for marker in markers if prompt.tokens[marker.end] >= minimum]
        if not rules.caches or not cacheable:
            return Usage(uncached=prompt.tokens[-1])
        found: list[_Entry] = []
        if _may_read(markers, rules):
            found = [entry for marker in cacheable for entry in self._find(prompt, marker, now, rules)]
        written = [_Entry(marker.end, marker.lifetime) for marker in cacheable]
        for entry in (*found, *written):
            self._last_used.put((prompt.keys[entry.end], entry.lifetime), now)
        return _usage(prompt, found, written, rules)

    def _find(self, prompt: Prefixes, marker: Marker, now: float, rules: CacheRules) -> Iterator[_Entry]:
        """The longest prefix that `marker` hits, once for each lifetime with which it is held."""
        if rules.shares_prefix and marker.is_global and prompt.keys[marker.end] in self._shared:
            yield _Entry(marker.end, marker.lifetime)
            return
        lifetimes = _findable(marker, rules)
        for end in prompt.within_reach(marker.end, rules.lookback):
            if alive := [lifetime for lifetime in lifetimes if self._is_alive(prompt.keys[end], lifetime, now, rules)]:
                yield from (_Entry(end, lifetime) for lifetime in alive)
                return

    def _is_alive(self, key: bytes, lifetime: Lifetime, now: float, rules: CacheRules) -> bool:
        last_used = self._last_used.get((key, lifetime))
        seconds = rules.hour if lifetime == "1h" else rules.five_minutes
        return last_used is not None and now - last_used <= seconds


def _may_read(markers: Sequence[Marker], rules: CacheRules) -> bool:
    is_mixed = len({marker.lifetime for marker in markers}) > 1
    return rules.hits and (rules.mixes_lifetimes or not is_mixed)


def _findable(marker: Marker, rules: CacheRules) -> tuple[Lifetime, ...]:
    finds_both = rules.hour_finds_five_minutes if marker.lifetime == "1h" else rules.five_minutes_finds_hour
    return ("5m", "1h") if finds_both else (marker.lifetime,)


def _usage(prompt: Prefixes, found: list[_Entry], written: list[_Entry], rules: CacheRules) -> Usage:
    def longest(entries: Iterable[_Entry]) -> int:
        return max((prompt.tokens[entry.end] for entry in entries), default=0)

    marked = longest(written)
    marked_for_hour = longest(entry for entry in written if entry.lifetime == "1h")
    held_for_hour = longest(entry for entry in found if entry.lifetime == "1h" or rules.hour_finds_five_minutes)
    write_1h = max(marked_for_hour - held_for_hour, 0)
    write_5m = marked - max(longest(found), marked_for_hour)
    read = marked - write_1h - write_5m
    if not rules.reports_hour:
        write_5m, write_1h = write_5m + write_1h, 0
    return Usage(uncached=prompt.tokens[-1] - marked, read=read, write_5m=write_5m, write_1h=write_1h)
