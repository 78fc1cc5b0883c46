"""What has been learnt about one model at one upstream: the ways in which it is not as the cache model says.

Each call may give a *sign* for a quirk, or refute it. Enough signs in a row prove it. A proved quirk stops the edits
that it would make lose money, in every conversation, until it is refuted or has not been seen for a week.

`ctxpager doctor --live` proves or refutes quirks at once, by experiment. It alone measures the lookback.
"""

import enum
import math
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import msgspec

from pager.core.cache import FIVE_MINUTES, LOOKBACK, ONE_HOUR, Timed
from pager.core.history import Caller, digest
from pager.engine.plan.edits import Edit

_REMEMBERED = 7 * 24 * ONE_HOUR  # seconds. A stopped edit gives no more signs, so after that it is tried again


class Quirk(enum.StrEnum):
    """A way in which an upstream differs from our model of the cache. `_MEANINGS` explains each."""

    NO_CACHE = "no cache"
    SHORT_LIFE = "short life"
    LONG_LIFE = "long life"
    SHARES_NOTHING = "shares nothing"
    COLD_PREFIX = "cold prefix"
    HOUR_FINDS_ALL = "hour finds all"
    BILLS_OTHER_LIFETIME = "bills other lifetime"
    MISSES_MIXED_LIFETIMES = "misses mixed lifetimes"
    MISSES_NEW_LIFETIME = "misses new lifetime"
    REFUSES_LIFETIME = "refuses lifetime"
    MISSES_MARKER = "misses marker"
    REWRITES_ALL = "rewrites all"
    BILLS_DEFERRED = "bills deferred"
    MISSES_DEFERRED = "misses deferred"
    REFUSES_DEFERRED = "refuses deferred"
    REFUSES_MARKER = "refuses marker"
    REFUSES_OUR_CALLS = "refuses our calls"
    WANTS_THINKING = "wants thinking"
    BINDS_THINKING = "binds thinking"


class _Meaning(NamedTuple):
    """What proves a quirk, and what follows from it."""

    proof: int  # signs in a row
    stops: tuple[Edit, ...]
    words: str  # for the user, after "the upstream"


_LIFETIMES, _DEFERRAL = "so the agent's own cache lifetimes are kept", "so no tool is deferred there"
_MEANINGS = {
    Quirk.NO_CACHE: _Meaning(
        3,
        (Edit.MARKER, Edit.LIFETIME),
        "reports no conversation as read from a cache, so the agent's cache markers are left alone",
    ),
    Quirk.SHORT_LIFE: _Meaning(2, (Edit.LIFETIME,), f"keeps its cache for only five minutes, {_LIFETIMES}"),
    Quirk.LONG_LIFE: _Meaning(
        2, (Edit.LIFETIME,), "keeps its cache longer than it is asked to, so a pause is no free moment to page"
    ),
    Quirk.SHARES_NOTHING: _Meaning(
        8, (), "lets no conversation read what another has cached, so a change of tools is priced as a cold start"
    ),
    Quirk.COLD_PREFIX: _Meaning(
        1, (), "does not keep the agent's shared prefix warm, so nothing is lost by a change of tools at the start"
    ),
    Quirk.HOUR_FINDS_ALL: _Meaning(
        1, (), "lets a marker for an hour find entries of five minutes, so a lifetime may rise while the cache is warm"
    ),
    Quirk.BILLS_OTHER_LIFETIME: _Meaning(
        2, (Edit.LIFETIME,), f"does not bill its cache for the lifetime that is asked for, {_LIFETIMES}"
    ),
    Quirk.MISSES_MIXED_LIFETIMES: _Meaning(2, (Edit.LIFETIME,), f"misses its cache on our lifetimes, {_LIFETIMES}"),
    Quirk.MISSES_NEW_LIFETIME: _Meaning(2, (Edit.LIFETIME,), f"misses its cache when a lifetime changes, {_LIFETIMES}"),
    Quirk.REFUSES_LIFETIME: _Meaning(2, (Edit.LIFETIME,), f"rejects our cache lifetimes, {_LIFETIMES}"),
    Quirk.MISSES_MARKER: _Meaning(3, (Edit.MARKER,), "misses its cache when a marker is added, so none is"),
    Quirk.REWRITES_ALL: _Meaning(
        2, (), "keeps less of its cache through a collection than it should, so each is priced as a whole rewrite"
    ),
    Quirk.BILLS_DEFERRED: _Meaning(2, (Edit.TOOLS,), f"bills deferred tools like any others, {_DEFERRAL}"),
    Quirk.MISSES_DEFERRED: _Meaning(3, (Edit.TOOLS,), f"misses its cache when tools are deferred, {_DEFERRAL}"),
    Quirk.REFUSES_DEFERRED: _Meaning(2, (Edit.TOOLS,), f"rejects deferred tools, {_DEFERRAL}"),
    Quirk.REFUSES_MARKER: _Meaning(2, (Edit.MARKER,), "rejects a cache marker of ours, so none is added"),
    Quirk.REFUSES_OUR_CALLS: _Meaning(2, (), "rejects tool calls that the model did not make, so only results leave"),
    Quirk.WANTS_THINKING: _Meaning(2, (), "rejects a request without the model's thinking, so that stays"),
    Quirk.BINDS_THINKING: _Meaning(1, (), "rejects the thinking that follows an edit, so that is left out"),
}

type Life = float | None
"""How many seconds every entry of a cache really lasts. None if each lasts as long as was asked."""

LIVES: dict[Quirk, float] = {Quirk.NO_CACHE: -1, Quirk.SHORT_LIFE: FIVE_MINUTES, Quirk.LONG_LIFE: math.inf}


class Sign(enum.Enum):
    """What one call says of a quirk."""

    AGAINST = enum.auto()
    DOUBT = enum.auto()  # it is no longer taken as proved, nor yet as refuted
    FOR = enum.auto()
    PROOF = enum.auto()


class Upstream(msgspec.Struct, frozen=True, omit_defaults=True):
    """What is known of one model at one upstream.

    Quirks are stored by name, so that those of a later release are only ignored.
    """

    address: str  # its scheme, host and port
    model: str
    signs: dict[str, int] = {}  # in a row
    proved: dict[str, float] = {}  # when each was last seen
    refuted: frozenset[str] = frozenset()  # by the last call that could tell
    preambles: Timed = {}  # the entries for tools and system prompts, which the user's conversations share
    preambles_without: Timed = {}  # and those that there would be without us
    windows: dict[bool, tuple[int, float]] = {}  # a smaller one than is listed, and when it was found; by `long_window`
    lookback: tuple[int, float] = (LOOKBACK, 0.0)  # the steps that a marker searches, and when they were measured

    @property
    def key(self) -> bytes:
        """Its key in the records."""
        return digest("upstream", self.address, self.model)

    def quirks(self, now: float) -> frozenset[Quirk]:
        """The quirks that are proved, and were seen recently enough to count."""
        return frozenset(
            [Quirk(name) for name, seen in self.proved.items() if name in Quirk and now - seen < _REMEMBERED]
        )

    def window_for(self, caller: Caller, now: float) -> int:
        """The window that an error has shown it to have. 0 if none has, or none recently."""
        window, seen = self.windows.get(caller.long_window, (0, now))
        return window if now - seen < _REMEMBERED else 0

    def with_window(self, window: int, caller: Caller, now: float) -> "Upstream":
        """What is known once that has been shown."""
        return msgspec.structs.replace(self, windows=self.windows | {caller.long_window: (window, now)})

    def lookback_at(self, now: float) -> int:
        """The steps that its markers search: the API's, unless they have been measured recently."""
        steps, seen = self.lookback
        return steps if now - seen < _REMEMBERED else LOOKBACK

    def after(self, found: Mapping[Quirk, Sign], now: float) -> "Upstream":
        """What is known once a call has given these signs."""
        signs, proved = self.signs.copy(), self.proved.copy()
        for quirk, sign in found.items():
            if sign in (Sign.AGAINST, Sign.DOUBT):
                signs.pop(quirk, None)
                proved.pop(quirk, None)
                continue
            signs[quirk] = signs.get(quirk, 0) + 1
            if sign is Sign.PROOF or signs[quirk] >= _MEANINGS[quirk].proof:
                proved[quirk] = now
        refuted = self.refuted.difference(found).union([quirk for quirk in found if found[quirk] is Sign.AGAINST])
        return msgspec.structs.replace(self, signs=signs, proved=proved, refuted=refuted)


@cache
def stopped_by(quirks: frozenset[Quirk]) -> frozenset[Edit]:
    """The edits that these quirks would make lose money."""
    return frozenset([edit for quirk in quirks for edit in _MEANINGS[quirk].stops])


@cache
def life_under(quirks: frozenset[Quirk]) -> Life:
    """How long entries last at an upstream with these quirks."""
    return next((life for quirk, life in LIVES.items() if quirk in quirks), None)


def meaning_of(quirk: Quirk) -> str:
    """A quirk and what we do about it, for the user. It goes after "the upstream"."""
    return _MEANINGS[quirk].words


def in_words(quirk: Quirk, model: str) -> str:
    """The same as a warning."""
    return f"for {model}, the upstream {meaning_of(quirk)}"
