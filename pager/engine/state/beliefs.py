"""What we take the upstream's cache to have when a request leaves, and what the request should then be billed."""

from dataclasses import dataclass
from functools import cached_property

from pager.core.cache import FIVE_MINUTES, Markers, PromptCache, Timed
from pager.core.models import Model
from pager.engine.plan.edits import Edit
from pager.engine.render.baseline import Baseline
from pager.engine.render.view import View
from pager.engine.state.forecast import Forecast, Forecasts, forecast
from pager.engine.state.records import Conversation
from pager.engine.state.upstreams import LIVES, Life, Quirk, Upstream, life_under, stopped_by


@dataclass(frozen=True)
class Beliefs:
    """What we believe of the cache at one moment of one conversation, both with us and as it would be without."""

    conversation: Conversation
    upstream: Upstream
    model: Model
    now: float

    @cached_property
    def quirks(self) -> frozenset[Quirk]:
        """The quirks proved of the upstream, and those that a rejection in this conversation points to."""
        suspected = [Quirk(name) for name in self.conversation.suspected if name in Quirk]
        return self.upstream.quirks(self.now).union(suspected)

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
        return PromptCache(entries, None if life == LIVES[Quirk.NO_CACHE] else view.shared, life)

    def _forecast(self, view: View, markers: Markers, entries: Timed, life: Life) -> Forecast:
        return forecast(view, markers, self._cache(view, entries, life), self.now, self.model.cache_minimum)
