"""The API's prompt cache, as its documentation and recorded usage show it.

This one model serves the engine (what would an edit cost?), the live savings figure and replay. It is a forecast:
what the API reports outranks it. The stand-in has a cache of its own, so that a test can contradict this one.

- An entry stands for a whole prefix of the prompt, and is written only where a marker is.
- Each marker looks back 20 steps for an entry. A run of tool calls, or of tool results, is one step.
- A marker finds no entry that is shorter-lived than it asks for. So going from the hour to five minutes costs nothing,
  and going back writes again all that follows the last entry of an hour.
- A hit renews the entry for free. The longest hit is billed as read, and the rest up to each later marker as
  written for that marker's time to live. A prefix below the model's minimum length is not cached.
- The *shared prefix*, a client's own tools and the start of its system prompt, is kept warm by its other users.

An automatic cache follows the same rules, with markers that nobody sets: see `Caching`. For an upstream that is known
to differ, see `Rules`.
"""

from bisect import bisect_left
from collections.abc import Mapping
from operator import add
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import astuple

FIVE_MINUTES = 300
ONE_HOUR = 3600
DAY = 24 * ONE_HOUR
LOOKBACK = 20

type Caching = Literal["marked", "ends", "prefix"]
"""Where entries are: at the markers in a request, at the end of each request, or all along it."""
type Markers = Mapping[int, int]
"""Position in a prompt -> time to live, in seconds."""
type Entries = dict[int, int]
"""Key of a prefix -> time to live, in seconds."""
type Timed = dict[int, tuple[float, int]]
"""Key of a prefix -> the time of its last use, and its time to live."""


class Usage(msgspec.Struct, frozen=True, array_like=True):
    """The tokens of one call, by the price at which they are billed."""

    uncached: int = 0
    read: int = 0
    write_5m: int = 0
    write_1h: int = 0
    output: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(add, astuple(self), astuple(other)))

    @property
    def context(self) -> int:
        return self.uncached + self.read + self.write_5m + self.write_1h

    @property
    def written(self) -> int:
        return self.write_5m + self.write_1h

    @property
    def unread(self) -> int:
        """The input that did not come from the cache."""
        return self.uncached + self.written

    def with_cached_apart(self) -> "Usage":
        """The same, for a report whose `uncached` also counts what was read, and perhaps what was written."""
        uncached = max(self.uncached - self.read, 0)
        if uncached >= self.written:
            uncached -= self.written
        return Usage(uncached, self.read, self.write_5m, self.write_1h, self.output)


class Iteration(NamedTuple):
    """A further run of the server over a call's prompt, such as an advisor's or a compaction. It is billed too."""

    model: str  # empty for the call's own
    usage: Usage


class Rules(NamedTuple):
    """The rules in which one upstream's cache may differ from the API's, which are the defaults."""

    life: float | None = None  # if given, every entry lasts so many seconds, whatever was asked for
    lookback: int = LOOKBACK
    hour_finds_all: bool = False  # a marker for an hour finds entries of five minutes too


_API_RULES = Rules()


class Prompt:
    """A prompt as the cache sees it. Position n is the prefix that ends with the n-th block, so 0 is empty."""

    __slots__ = ("_runs", "keys", "positions", "steps", "tokens")

    def __init__(self, scope: int = 0) -> None:
        """`scope` stands for whatever else separates entries, such as the model."""
        self.keys = [scope]
        self.positions = {scope: 0}  # by key
        self.tokens = [0]
        self.steps = [0]
        self._runs = [0]

    @property
    def end(self) -> int:
        return len(self.keys) - 1

    def append(self, fingerprint: int, tokens: int, run: int = 0) -> None:
        """Add a block. Neighbours with the same `run`, other than 0, count as one step."""
        # Unlike that of a string, the hash of a tuple of integers is the same in every process.
        key = hash((self.keys[-1], fingerprint))
        self.positions[key] = len(self.keys)
        self.keys.append(key)
        self.tokens.append(self.tokens[-1] + tokens)
        is_same_step = run != 0 and run == self._runs[-1]
        self.steps.append(self.steps[-1] if is_same_step else self.steps[-1] + 1)
        self._runs.append(run)

    def truncate(self, end: int) -> None:
        for key in self.keys[end + 1 :]:
            del self.positions[key]
        del self.keys[end + 1 :], self.tokens[end + 1 :], self.steps[end + 1 :], self._runs[end + 1 :]

    def reach(self, position: int, lookback: int = LOOKBACK) -> int:
        """The earliest position that a marker at `position` is sure to find."""
        step = self.steps[position] - lookback + 1
        # An entry inside a run of calls or results is not counted on; the end of the run is.
        return max(1, bisect_left(self.steps, step + 1, 0, position + 1) - 1)


class PromptCache:
    """The entries of one workspace."""

    def __init__(self, entries: Timed | None = None, shared: int | None = None, rules: Rules = _API_RULES) -> None:
        """`shared` is the key of the shared prefix."""
        self._entries: Timed = {} if entries is None else entries
        self._shared = shared
        self.rules = rules

    def ttl(self, key: int, now: float) -> int:
        """The time to live of the entry under `key`, or 0 if there is none alive."""
        if key == self._shared:
            return ONE_HOUR
        used, ttl = self._entries.get(key, (now, 0))
        life = ttl if self.rules.life is None else self.rules.life
        return ttl if max(now - used, 0) <= life else 0

    def reach(self, prompt: Prompt, position: int) -> int:
        """The earliest position that a marker at `position` is sure to find in this cache."""
        return prompt.reach(position, self.rules.lookback)

    def keep(self, entries: Entries, now: float) -> None:
        for key, ttl in entries.items():
            self._entries[key] = (now, ttl)

    def find(self, prompt: Prompt, last: int, first: int, now: float, asked: int = FIVE_MINUTES) -> int:
        """The latest position from `first` to `last` with an entry, or 0. If an hour is `asked`, it must be of one."""
        keys, entries = prompt.keys, self._entries
        least = ONE_HOUR if asked >= ONE_HOUR else 1
        near = max(first, last - len(entries))
        for position in range(last, near - 1, -1):
            key = keys[position]
            if (key in entries or key == self._shared) and self.ttl(key, now) >= least:
                return position
        if near == first:
            return 0
        # From here on there are fewer entries to try than positions.
        known = entries if self._shared is None else [*entries, self._shared]
        found = [key for key in known if first <= prompt.positions.get(key, -1) < near and self.ttl(key, now) >= least]
        return max([prompt.positions[key] for key in found], default=0)

    def preview(self, prompt: Prompt, markers: Markers, now: float, minimum: int) -> tuple[Usage, Entries]:
        """The bill for a request's input, and the entries that it would write or renew."""
        hit, entries = 0, {}
        for marker, asked in markers.items():
            least = FIVE_MINUTES if self.rules.hour_finds_all else asked
            if found := self.find(prompt, marker, self.reach(prompt, marker), now, least):
                entries[prompt.keys[found]] = self.ttl(prompt.keys[found], now)
                hit = max(hit, found)
        cached, short, long = hit, 0, 0
        for marker in sorted(markers):
            if marker > cached and prompt.tokens[marker] >= minimum:
                written = prompt.tokens[marker] - prompt.tokens[cached]
                if markers[marker] >= ONE_HOUR:
                    long += written
                else:
                    short += written
                entries[prompt.keys[marker]] = markers[marker]
                cached = marker
        return Usage(prompt.tokens[-1] - prompt.tokens[cached], prompt.tokens[hit], short, long), entries

    def use(self, prompt: Prompt, markers: Markers, now: float, minimum: int) -> Usage:
        """Bill a request's input, and keep its entries."""
        usage, entries = self.preview(prompt, markers, now, minimum)
        self.keep(entries, now)
        return usage
