"""Comparing a call's reported usage with its forecast: what came true, whose fault a miss is, and what it teaches.

A miss is ours unless something explains it. Only these do:

- We edited neither this request nor the last.
- The client changed something that spoils the cache, by what we saw or by the API's `cache_miss_reason`.
- The upstream's entries live shorter or longer than we thought, and the forecast for that life fits.
- It reads no conversation from its cache, whatever we do.
- We had only assumed the entry: it is the shared prefix, or from before we met the conversation.
"""

from functools import cached_property

import msgspec

from pager.core.cache import Usage
from pager.engine.accounts.signs import TELLING, sign_of_billed_lifetime, sign_of_billed_tools, suspects
from pager.engine.accounts.step import Step
from pager.engine.plan.edits import Edit
from pager.engine.state.forecast import Forecast, Forecasts
from pager.engine.state.upstreams import LIVES, Life, Quirk, Sign

SCALES = (0.5, 4.0)  # reported tokens for an estimated one. A report outside these is not about this prompt alone
_EXACT = 64  # tokens by which a read may differ from an entry's reported size
_ROUNDED = 0.02  # for an automatic cache it is this share, and the cache's minimum
_ESTIMATED = 0.25  # and this share, if that size was never reported
_LARGEST_MINIMUM = 4096  # tokens; a shorter prompt may go uncached where a longer one would not
_CLIENTS_REASONS = ("model_changed", "system_changed")  # we change neither


class Finding(msgspec.Struct, frozen=True):
    """What became of one call's forecast. Counts are in reported tokens."""

    forecasts: Forecasts  # those that fit best
    expected: int  # the read that the view's forecast promised; the reported one, if it is near enough
    missed: int = 0  # of those, the ones that were not read and that are our fault
    signs: dict[Quirk, Sign] = {}

    @property
    def is_gross_miss(self) -> bool:
        """Whether more was missed than a wrong estimate of sizes could explain."""
        return self.missed > _ESTIMATED * self.expected


def examine(step: Step, reported: Usage, reason: str) -> Finding | None:
    """What the reported usage says of a step's forecast.

    `reason` is the API's for a miss, if it gave one. None if the usage is not that of the view's prompt.
    """
    if step.in_shadow:
        return Finding(step.believed, reported.read)
    return _Examination(step, reported, reason).finding()


class _Examination:
    """Works out one finding."""

    def __init__(self, step: Step, reported: Usage, reason: str) -> None:
        self._step, self._reported, self._reason = step, reported, reason
        self._edits = step.edits | step.conversation.edits
        self._signs: dict[Quirk, Sign] = {}
        self._by_life = step.forecasts
        if self._bills_hidden_tools():
            self._by_life = {life: _with_hidden_tools(forecasts) for life, forecasts in step.forecasts.items()}
        self._believed = next(iter(self._by_life.values()))
        self._scale = reported.context / max(self._believed.view.usage.context, 1)

    def finding(self) -> Finding | None:
        if not SCALES[0] <= self._scale <= SCALES[1]:
            return None
        forecasts = self._likeliest()
        view, read = forecasts.view, self._reported.read
        expected = read if self._fits(view) else self._expected(view)
        if self._step.request.caching == "marked" and (sign := sign_of_billed_lifetime(view.usage, self._reported)):
            self._signs[Quirk.BILLS_OTHER_LIFETIME] = sign
        if self._is_anothers(view):
            self._signs[Quirk.SHARES_NOTHING] = Sign.FOR if expected > read else Sign.AGAINST
        if Quirk.COLD_PREFIX in self._step.quirks and self._step.shared is not None and read and not view.hit:
            self._signs[Quirk.COLD_PREFIX] = Sign.AGAINST
        caches_nothing = self._check_caching(view, expected)
        is_ours = expected > read and not caches_nothing and not self._is_explained(view)
        if is_ours and self._reason == "tools_changed" and self._step.declares_deferred:
            self._signs[Quirk.BILLS_DEFERRED] = Sign.PROOF
        elif is_ours or read >= expected > 0:
            suspected = suspects(self._step, view, self._reported)
            self._signs |= dict.fromkeys(suspected, Sign.FOR if is_ours else Sign.AGAINST)
        return Finding(forecasts, expected, expected - read if is_ours else 0, self._signs)

    def _expected(self, view: Forecast) -> int:
        size = self._step.conversation.sizes.get(view.hit) or round(view.usage.read * self._scale)
        return min(size, self._reported.context)

    def _fits(self, view: Forecast) -> bool:
        step, expected = self._step, self._expected(view)
        if view.hit not in step.conversation.sizes:
            slack = _ESTIMATED * expected
        else:
            slack = _EXACT if step.request.caching == "marked" else _ROUNDED * expected + step.model.cache_minimum
        return abs(self._reported.read - expected) <= slack

    def _likeliest(self) -> Forecasts:
        """After a pause, the forecasts for each life of an entry differ, and the usage tells which was right."""
        has_other_cause = any(self._step.conversation.breaker.misses[-1:]) or self._is_clients_doing()
        expected = self._expected(self._believed.view)
        if (has_other_cause or expected < 2 * self._step.model.cache_minimum) and self._reported.read < expected:
            return self._believed
        if Quirk.NO_CACHE in self._step.quirks and not self._has_read_messages:
            return self._believed
        fitting = [forecasts for forecasts in self._by_life.values() if self._fits(forecasts.view)]
        if not fitting:
            return self._believed
        for quirk in (Quirk.SHORT_LIFE, Quirk.LONG_LIFE):
            self._weigh_life(quirk, LIVES[quirk], fitting[0].view)
        return fitting[0]

    def _weigh_life(self, quirk: Quirk, life: Life, best: Forecast) -> None:
        if life not in self._by_life:
            return
        if self._by_life[life].view.hit != best.hit:
            self._signs[quirk] = Sign.AGAINST
        elif self._by_life[None].view.hit != best.hit and self._reported.read + self._reported.written:
            self._signs[quirk] = Sign.FOR

    def _is_explained(self, view: Forecast) -> bool:
        return not self._edits or self._is_assumed(view) or self._is_clients_doing()

    def _is_assumed(self, view: Forecast) -> bool:
        """Whether no call of this conversation has written or read the entry that it was to hit."""
        conversation = self._step.conversation
        if view.hit in conversation.sizes:
            return False
        return view.hit == self._step.shared or self._is_anothers(view) or not conversation.pauses.calls

    def _is_anothers(self, view: Forecast) -> bool:
        """Whether the entry that it was to hit was left by another conversation of this user."""
        return view.hit not in (0, self._step.shared, *(self._step.conversation.cache or ()))

    def _is_clients_doing(self) -> bool:
        step = self._step
        if self._reason in _CLIENTS_REASONS or (self._reason == "tools_changed" and not step.changes_tools):
            return True
        return step.request.settings != step.conversation.settings or self._sheds_a_turn()

    def _sheds_a_turn(self) -> bool:
        """Some models' prompts lose the last turn's thinking when the next turn begins."""
        history = self._step.request.history
        if self._step.model.keeps_thinking or history[-1].message.results:
            return False
        return any(link.message.thinking for link in reversed(history))

    @cached_property
    def _has_read_messages(self) -> bool:
        """Whether the cache had more than the tools and the system prompt."""
        if self._reported.read > (1 + _ESTIMATED) * self._believed.view.preamble * self._scale:
            return True
        views = [forecasts.view for forecasts in self._by_life.values()]
        return any(_reads_messages(view) and self._fits(view) for view in views)

    def _check_caching(self, view: Forecast, expected: int) -> bool:
        """Whether no message was read from the cache, and no edit of ours can be the reason."""
        if self._has_read_messages:
            self._signs[Quirk.NO_CACHE] = Sign.AGAINST
            return False
        is_unused = not (self._reported.read or self._reported.written)
        if not self._is_ordinary and not (is_unused and self._edits.isdisjoint({Edit.MARKER, Edit.LIFETIME})):
            return False
        is_telling = _reads_messages(view) and expected > _LARGEST_MINIMUM and not self._is_assumed(view)
        if Quirk.NO_CACHE in self._step.quirks or (is_telling and not self._is_clients_doing()):
            self._signs[Quirk.NO_CACHE] = Sign.FOR
            self._signs[Quirk.MISSES_DEFERRED] = Sign.AGAINST
        return is_unused or is_telling

    @property
    def _is_ordinary(self) -> bool:
        """Whether this request and the last had the client's own messages and markers, and none of our deferrals."""
        deferral = self._step.record.plan.deferral
        if deferral and deferral.stubs is not None:
            return self._edits <= {Edit.TOOLS, Edit.RECALL, Edit.ANSWERS, Edit.THINKING}
        return self._edits <= {Edit.THINKING}  # which stays out after deferred tools have been given back

    def _bills_hidden_tools(self) -> bool:
        if sign := sign_of_billed_tools(self._step.forecast, self._reported):
            self._signs[Quirk.BILLS_DEFERRED] = sign
        return sign is Sign.FOR or (not sign and Quirk.BILLS_DEFERRED in self._step.quirks)


def _reads_messages(view: Forecast) -> bool:
    return view.usage.read > view.preamble + TELLING


def _with_hidden_tools(forecasts: Forecasts) -> Forecasts:
    view, baseline = forecasts
    return Forecasts(view.with_hidden_tools(), baseline.with_hidden_tools() if baseline else None)
