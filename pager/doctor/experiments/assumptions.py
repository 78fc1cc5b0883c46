"""The assumptions that money rests on: what we expect of each, how it is tested, and what follows if it is wrong."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pager.core.cache import LOOKBACK, Usage
from pager.core.models import Model
from pager.doctor.experiments import caching, forms
from pager.doctor.experiments.bench import SHORT_REPLY, Bench, least_cached
from pager.engine.state.upstreams import Quirk

LOOKS_BACK, MASK, SHARED_PREFIX = "lookback", "mask", "shared-prefix"  # the names that other modules ask for
_FILLER = 1.4  # tokens that a filler is billed, for each that it must have
_OVERHEAD = 700  # tokens of input in an experiment's small requests, and in what the API adds for tools
_THOUGHT = 200  # tokens in a reply with thinking


@dataclass(frozen=True, slots=True)
class Assumption:
    """One thing that we take an upstream to do."""

    name: str
    claim: str
    test: Callable[[Bench], bool | int] | None  # None if only the agent itself can show it
    otherwise: Quirk | None = None  # what the upstream has if the result is not as expected
    consequence: str = ""  # or, where that is no quirk, what follows
    expected: bool | int = True
    needs: tuple[str, ...] = ()  # those that must have held, or its result would say nothing
    fillers: int = 0  # that its test writes to the cache
    thinks: bool = False  # its test asks for a whole reply
    waits: bool = False
    shows_in_use: bool = False  # the engine proves or refutes `otherwise` in a short conversation

    def usage(self, model: Model) -> Usage:
        """About what its test is billed. A quarter of all that the tests write is for the hour."""
        written = round(self.fillers * least_cached(model) * _FILLER)
        output = 2 * SHORT_REPLY + (_THOUGHT if self.thinks else 0)
        return Usage(uncached=_OVERHEAD, read=written, write_5m=written * 3 // 4, write_1h=written // 4, output=output)


def assumptions(model: Model) -> list[Assumption]:
    """All of them, each after those that it needs."""
    return [*_OF_LIFETIMES, *_OF_MARKERS, *_OF_FORMS, _of_binding(model)]


_OF_LIFETIMES = [
    Assumption(
        "cache",
        "A repeated prompt is read from the cache",
        caching.reads_repeated,
        Quirk.NO_CACHE,
        fillers=1,
        shows_in_use=True,
    ),
    Assumption("hour", "A marker for an hour is accepted", caching.takes_hour, Quirk.REFUSES_LIFETIME),
    Assumption(
        "billed-lifetime",
        "A write is billed for its marker's lifetime",
        caching.bills_lifetimes,
        Quirk.BILLS_OTHER_LIFETIME,
        needs=("cache", "hour"),
        fillers=2,
        shows_in_use=True,
    ),
    Assumption(
        "1h-finds-1h",
        "A marker for an hour finds an entry of an hour",
        partial(caching.finds, marker="1h", entry="1h"),
        Quirk.MISSES_NEW_LIFETIME,
        needs=("cache", "hour"),
        fillers=1,
    ),
    Assumption(
        "5m-finds-1h",
        "A marker for 5 minutes finds an entry of an hour",
        partial(caching.finds, marker="5m", entry="1h"),
        Quirk.MISSES_NEW_LIFETIME,
        needs=("cache", "hour"),
        fillers=1,
    ),
    Assumption(
        "1h-finds-5m",
        "A marker for an hour finds an entry of 5 minutes",
        partial(caching.finds, marker="1h", entry="5m"),
        Quirk.HOUR_FINDS_ALL,
        expected=False,
        needs=("cache", "hour"),
        fillers=2,
    ),
    Assumption(
        "mixed-lifetimes",
        "A prompt with both lifetimes is read",
        caching.mixes_lifetimes,
        Quirk.MISSES_MIXED_LIFETIMES,
        needs=("cache", "hour"),
        fillers=2,
    ),
    Assumption(
        "5m-outlasts",
        "An entry of 5 minutes outlasts 6 minutes",
        partial(caching.outlasts_wait, lifetime="5m"),
        Quirk.LONG_LIFE,
        expected=False,
        needs=("cache",),
        fillers=caching.TRIES + 1,
        waits=True,
    ),
    Assumption(
        "1h-outlasts",
        "An entry of an hour outlasts 6 minutes",
        partial(caching.outlasts_wait, lifetime="1h"),
        Quirk.SHORT_LIFE,
        needs=("cache", "hour"),
        fillers=caching.TRIES,
        waits=True,
    ),
]
_OF_MARKERS = [
    Assumption(
        LOOKS_BACK,
        "Blocks that a marker looks back",
        caching.lookback,
        consequence="our markers are placed, and bills are forecast, by the number that was observed",
        expected=LOOKBACK,
        needs=("cache",),
        fillers=2,
    ),
    Assumption("marker", "A fourth marker is accepted", caching.takes_four_markers, Quirk.REFUSES_MARKER),
    Assumption(
        "marker-heeded",
        "A prompt with four markers is read to its end",
        caching.heeds_four_markers,
        Quirk.MISSES_MARKER,
        needs=("cache", "marker"),
        fillers=2,
    ),
    Assumption(
        "frontier",
        "A prompt is read up to the marker before an edit",
        caching.reads_up_to_edit,
        Quirk.REWRITES_ALL,
        needs=("cache", "marker"),
        fillers=1,
    ),
    Assumption(
        "other-conversation",
        "A conversation reads another's system prompt",
        caching.shares_preamble,
        Quirk.SHARES_NOTHING,
        needs=("cache",),
        fillers=1,
    ),
    Assumption(SHARED_PREFIX, "Claude Code's shared prefix is warm at its start", None, Quirk.COLD_PREFIX),
]
_OF_FORMS = [
    Assumption(
        "deferred", "A deferred tool is accepted", forms.takes_deferred, Quirk.REFUSES_DEFERRED, shows_in_use=True
    ),
    Assumption(
        "deferred-cached",
        "A prompt with a deferred tool is read",
        forms.caches_with_deferred,
        Quirk.MISSES_DEFERRED,
        needs=("cache", "deferred"),
        fillers=1,
    ),
    Assumption(
        "deferred-free",
        "Adding a deferred tool costs nothing",
        forms.leaves_deferred_out,
        Quirk.BILLS_DEFERRED,
        needs=("cache", "deferred", "deferred-cached"),
        fillers=1,
    ),
    Assumption(
        "ledger",
        "A tool call of ours, as in a ledger, is accepted",
        forms.takes_ledger,
        Quirk.REFUSES_OUR_CALLS,
        shows_in_use=True,
    ),
    Assumption(
        "loading",
        "A tool call of ours loads a deferred tool",
        forms.loads_deferred,
        Quirk.REFUSES_DEFERRED,
        needs=("deferred", "ledger"),
        fillers=1,
    ),
    Assumption(
        MASK,
        "A line of ours in place of a result is accepted",
        forms.takes_mask,
        consequence="each collection will be rejected and taken back, so use the preset `exact` there",
        thinks=True,
    ),
    Assumption(
        "thinking-left-out",
        "A history without its old thinking is accepted",
        forms.takes_no_thinking,
        Quirk.WANTS_THINKING,
        thinks=True,
    ),
]


def _of_binding(model: Model) -> Assumption:
    """What we expect of thinking after an edit goes by the model."""
    return Assumption(
        "thinking-bound",
        "Thinking that follows an edit is rejected",
        forms.binds_thinking,
        None if model.binds_thinking else Quirk.BINDS_THINKING,
        consequence="that thinking is left out all the same, since it may be dropped without a word",
        expected=model.binds_thinking,
        thinks=True,
    )
