"""The rules of the stand-in's prompt cache."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class CacheRules:
    """How a prompt cache behaves. The defaults are the Messages API's; other values play an upstream that differs."""

    caches: bool = True  # if not, all input is billed as uncached, and nothing is read or written
    hits: bool = True  # if not, writes are billed and nothing is ever read
    hour: int = 3600  # the seconds that a 1h entry really lasts
    five_minutes: int = 300  # the seconds that a 5m entry really lasts
    reports_hour: bool = True  # if not, 1h writes are reported and billed as 5m ones
    hour_finds_five_minutes: bool = False  # a 1h marker can hit a 5m entry
    five_minutes_finds_hour: bool = True  # a 5m marker can hit a 1h entry
    mixes_lifetimes: bool = True  # if not, a request whose markers have both lifetimes reads nothing
    lookback: int = 20  # the positions that a marker searches, its own included
    shares_prefix: bool = True  # the prefix given to `Api.share` is always warm
    defers_tools: bool = True  # if not, a tool with `defer_loading` is billed and cached like any other


API_RULES = CacheRules()
