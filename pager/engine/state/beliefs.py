"""What we take the upstream's cache to have when a request leaves, and what the request should then be billed."""

from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from pager.core.cache import FIVE_MINUTES, Markers, PromptCache, Rules, Timed
from pager.core.history import Caller
from pager.core.models import Model
from pager.engine.plan.edits import Edit
from pager.engine.plan.thinking import might_be_unbound
from pager.engine.render.baseline import Baseline
from pager.engine.render.view import View
from pager.engine.state.forecast import Forecast, Forecasts, forecast
from pager.engine.state.records import Conversation
from pager.engine.state.trial import Trial
from pager.engine.state.upstreams import LIVES, Life, Quirk, Upstream, life_under, stopped_by

_LONG_WINDOW = 1_000_000


@dataclass(frozen=True)
class Beliefs:
    """What we believe of the cache at one moment of one conversation, both with us and as it would be without."""

    conversation: Conversation
    upstream: Upstream
    listed: Model  # as the table of models has it
    now: float
    caller: Caller
    trial: Trial | None = None  # that this request is on

    @cached_property
    def suspected(self) -> frozenset[Quirk]:
        """The quirks that this conversation's rejections have shown, and those that its trial allows for."""
        names = [*self.conversation.suspected, *(self.trial.suspects if self.trial else ())]
        return frozenset([Quirk(name) for name in names if name in Quirk])

    @cached_property
    def quirks(self) -> frozenset[Quirk]:
        """Those, and the ones that are proved of the upstream."""
        return self.upstream.quirks(self.now) | self.suspected

    @cached_property
    def model(self) -> Model:
        """The model as this upstream serves it to this caller."""
        model = self.listed
        if self.caller.long_window and model.window < _LONG_WINDOW:
            model = replace(model, window=_LONG_WINDOW)
        found = (self.trial.window if self.trial else 0) or self.upstream.window_for(self.caller, self.now)
        if 0 < found < model.window:
            model = replace(model, window=found)
        if Quirk.BINDS_THINKING in self.quirks:
            return replace(model, binds_thinking=True)
        is_bound = not might_be_unbound(model) or (self.trial and self.trial.drops_thinking)
        if Quirk.WANTS_THINKING in self.quirks and not is_bound:
            model = replace(model, binds_thinking=False, sheds_thinking=False)
        return model

    def allow(self, edit: str) -> bool:
        """Whether this edit is not known to lose money at this upstream."""
        return edit not in stopped_by(self.quirks)

    @property
    def keeps_short_lifetime(self) -> bool:
        """Whether a stretch of five minutes that we began goes on while it is warm: to end it is to rewrite it."""
        return self.conversation.was_retimed and self.allow(Edit.LIFETIME)

    def cache(self, view: View) -> PromptCache:
        """The cache that this view would meet."""
        return self._cache(view, self._entries, life_under(self.quirks))

    def forecast(self, view: View, markers: Markers) -> Forecast:
        """What this view would be billed with these markers."""
        return self._forecast(view, markers, self._entries, life_under(self.quirks))

    def forecast_without(self, baseline: Baseline) -> Forecast:
        """What the baseline would be billed."""
        return self._forecast(baseline.view, baseline.markers, self._entries_without, life_under(self.quirks))

    def forecasts(self, view: View, markers: Markers, baseline: Baseline | None) -> dict[Life, Forecasts]:
        """The forecasts for each life that an entry may have, if it would show. The believed one is first."""
        lives = [life_under(self.quirks)]
        if self.now - self.conversation.used > FIVE_MINUTES or lives[0] is not None:
            lives += [None, LIVES[Quirk.SHORT_LIFE], LIVES[Quirk.LONG_LIFE]]
        return {
            life: Forecasts(
                self._forecast(view, markers, self._entries, life),
                self._forecast(baseline.view, baseline.markers, self._entries_without, life) if baseline else None,
            )
            for life in dict.fromkeys(lives)
        }

    @cached_property
    def _entries(self) -> Timed:
        return self._joined(self.conversation.cache, self.upstream.preambles)

    @cached_property
    def _entries_without(self) -> Timed:
        return self._joined(self.conversation.baseline_cache, self.upstream.preambles_without)

    def _joined(self, own: Timed | None, others: Timed) -> Timed:
        """The conversation's own entries, and those that the user's others have written or renewed since."""
        own = own or {}
        return own | {key: entry for key, entry in others.items() if own.get(key, (0, 0))[0] < entry[0] <= self.now}

    def _cache(self, view: View, entries: Timed, life: Life) -> PromptCache:
        is_cold = life == LIVES[Quirk.NO_CACHE] or Quirk.COLD_PREFIX in self.quirks
        rules = Rules(life, self.upstream.lookback_at(self.now), Quirk.HOUR_FINDS_ALL in self.quirks)
        return PromptCache(entries, None if is_cold else view.shared, rules)

    def _forecast(self, view: View, markers: Markers, entries: Timed, life: Life) -> Forecast:
        return forecast(view, markers, self._cache(view, entries, life), self.now, self.model.cache_minimum)
