"""The automatic prompt cache of the OpenAI stand-in.

Earlier models keep every prefix of a prompt, and bill no write. Later ones keep only the whole prompt and the prefix
that it hit, look back a limited way, and bill what they don't read as a write.
"""

from pager.core.cache import Usage
from pager.core.models import Model
from pager.doctor.standin.cache import MAX_ENTRIES
from pager.doctor.standin.prompt import Prefixes
from pager.doctor.standin.recent import Recent
from pager.doctor.standin.rules import CacheRules


class AutomaticCache:
    """The entries of one organisation. Of the rules, it heeds `caches`, `hits`, `lookback` and `five_minutes`."""

    def __init__(self) -> None:
        self._last_used: Recent[bytes, float] = Recent(MAX_ENTRIES)

    def lose(self) -> None:
        self._last_used.clear()

    def bill(self, prompt: Prefixes, model: Model, now: float, rules: CacheRules) -> Usage:
        """Read and write the entries of one request, and return how its input is billed."""
        total = prompt.tokens[-1]
        if not rules.caches or total < model.cache_minimum:
            return Usage(uncached=total)
        hit = self._find(prompt, model, now, rules) if rules.hits else 0
        keeps_every_prefix = model.caching == "prefix"
        for key in prompt.keys if keeps_every_prefix else (prompt.keys[hit], prompt.keys[-1]):
            self._last_used.put(key, now)
        read = prompt.tokens[hit] if prompt.tokens[hit] >= model.cache_minimum else 0
        if keeps_every_prefix:
            return Usage(uncached=total - read, read=read)
        return Usage(read=read, write_5m=total - read)

    def _find(self, prompt: Prefixes, model: Model, now: float, rules: CacheRules) -> int:
        """The number of parts in the longest prefix that is alive and within reach."""
        # A step back is two positions: a prompt or a result, and the run of the model's items that follows it.
        positions = prompt.end if model.caching == "prefix" else 2 * rules.lookback + 1
        seconds = model.cache_seconds or rules.five_minutes
        for end in prompt.within_reach(prompt.end, positions):
            last_used = self._last_used.get(prompt.keys[end])
            if last_used is not None and now - last_used <= seconds:
                return end
        return 0
