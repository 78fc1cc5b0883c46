"""What an edit of the view would cost now, by what we believe of the cache. Prices are in uncached input tokens."""

from functools import cached_property

from pager.core.cache import FIVE_MINUTES, ONE_HOUR
from pager.engine.plan.edits import Edit
from pager.engine.planning.lifetimes import survivors_lifetime
from pager.engine.planning.situation import Situation
from pager.engine.render.markers import borrowable, client_markers, has_spare
from pager.engine.state.upstreams import Quirk


class Pricing:
    """The prices at one request. It lasts until the plan next changes."""

    def __init__(self, situation: Situation, *, may_retime: bool = False) -> None:
        """With `may_retime`, the lifetime of the last marker is ours to choose."""
        self._situation, self._view, self._beliefs = situation, situation.view, situation.beliefs
        self._may_retime = may_retime

    @property
    def rent(self) -> float:
        """The price of keeping a token in the view for one call."""
        return self._prices[0]

    @property
    def write(self) -> float:
        """The price of sending a token anew."""
        return self._prices[1]

    @cached_property
    def cached(self) -> int:
        """The tokens of the view that the cache has."""
        return self._found_before(self._view.prompt.end)

    def of_edit(self, start: int, freed: int) -> float:
        """What this request would cost more, if it changed from the reply to call `start` and lost so many tokens."""
        lost = self.cached - self._cached_before(self._view.position_before(start))
        price = lost * (self.write - self.rent) - freed * self.write
        return price * (1 - self._chance_of_rewrite) if price > 0 else price

    def of_preamble(self, freed: int, warm: int) -> float:
        """The same for an edit before the first message, where the cache has so many tokens of the new preamble.

        At a first request it is held against the client's own request, so a shorter lifetime helps to pay for it.
        """
        situation, write = self._situation, self.write
        if not situation.replies and write != self.rent:
            write = self._write_price(self._survivors_ttl)
        before = self.cached * self.rent + (self._view.tokens - self.cached) * self.write
        return warm * self.rent + (self._view.tokens - freed - warm) * min(write, self.write) - before

    @cached_property
    def _chance_of_rewrite(self) -> float:
        """That a pause would rewrite the survivors anyway. An edit that gives them the hour only does that sooner."""
        situation = self._situation
        if self.ttl >= ONE_HOUR or not self._may_retime or self._survivors_ttl < ONE_HOUR:
            return 0
        return situation.conversation.outlook.chance_of_pause(situation.pauses)

    @cached_property
    def _survivors_ttl(self) -> int:
        asked = self._markers[max(self._markers)] if self._markers else FIVE_MINUTES
        return survivors_lifetime(self._situation, asked)

    @cached_property
    def _markers(self) -> dict[int, int]:
        return client_markers(self._view, self._situation.request)

    @cached_property
    def _prices(self) -> tuple[float, float]:
        is_uncached = Quirk.NO_CACHE in self._beliefs.quirks
        if is_uncached or not self._markers or max(self._markers) <= self._view.starts[0]:
            return 1, 1
        prices = self._situation.model.prices_at(self._view.tokens)
        return prices.read / (prices.input or 1), self._write_price(self.ttl)

    def _write_price(self, ttl: int) -> float:
        prices = self._situation.model.prices_at(self._view.tokens)
        return (prices.write_1h if ttl >= ONE_HOUR else prices.write_5m) / (prices.input or 1)

    @cached_property
    def ttl(self) -> int:
        """The lifetime of the last marker after an edit. If that is ours to choose, it is likely to stay as it was."""
        conversation = self._situation.conversation
        if self._may_retime and Edit.LIFETIME in conversation.edits:
            return conversation.ttl
        return self._markers[max(self._markers)] if self._markers else FIVE_MINUTES

    def _cached_before(self, position: int) -> int:
        """The tokens that would be read from the cache if the view changed after `position`."""
        situation = self._situation
        if situation.recall_tool.spoils_prefix(situation.plan) or Quirk.REWRITES_ALL in self._beliefs.quirks:
            return 0
        if situation.request.caching == "prefix":
            return min(self._view.prompt.tokens[position], self.cached)
        has_room = has_spare(self._view, situation.request, self._markers) or borrowable(self._view, self._markers)
        if not has_room or not self._beliefs.allow(Edit.MARKER):
            position = max([marker for marker in self._markers if marker <= position], default=0)
        return self._found_before(position)

    def _found_before(self, position: int) -> int:
        beliefs, prompt = self._beliefs, self._view.prompt
        asked = FIVE_MINUTES if beliefs.keeps_short_lifetime else self.ttl
        return prompt.tokens[beliefs.cache(self._view).find(prompt, position, 1, beliefs.now, asked)]
