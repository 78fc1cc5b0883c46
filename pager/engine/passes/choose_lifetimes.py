"""Choosing how long a prompt is cached: five minutes or an hour.

A marker for an hour finds no entry of five minutes, so to go up is to write again all that is cached only briefly.
Hence the one rule that makes retiming safe: a stretch keeps its lifetime for as long as it is warm. Only what is
written anew gets a choice: at the first request, after an expiry, and in a collection. planning/lifetimes.py makes it.
"""

from pager.core.cache import FIVE_MINUTES, ONE_HOUR, Prompt, PromptCache
from pager.core.history import Kind
from pager.engine.plan.edits import Edit
from pager.engine.planning.interface import MarkerPass
from pager.engine.planning.lifetimes import end_lifetime, retiming, survivors_lifetime
from pager.engine.planning.situation import Situation

_TRIFLE = 0.05


class ChooseLifetimes(MarkerPass):
    """Sets the times to live: the hour for what will be wanted after a pause, and five minutes for the rest."""

    edit = Edit.LIFETIME
    pausable = False  # a warm stretch of five minutes goes on, since to end it is to rewrite it

    def mark(self, situation: Situation, markers: dict[int, int]) -> dict[int, int]:
        view, beliefs = situation.view, situation.beliefs
        is_ours = retiming(situation) != "none"
        may_be_short = beliefs.keeps_short_lifetime or (situation.is_paused and situation.options.retime != "none")
        if not (is_ours or may_be_short) or not _may_retime(situation):
            return markers
        cache, last = beliefs.cache(view), max(markers)
        warm = cache.find(view.prompt, last, 1, beliefs.now)
        lasting = cache.find(view.prompt, last, 1, beliefs.now, ONE_HOUR)
        # The shared prefix is warm whatever we ask for. Our own entries of an hour are renewed as such.
        is_renewed = retiming(situation) == "all" and view.prompt.keys[lasting] != view.shared
        kept = {position: ONE_HOUR if is_renewed else ttl for position, ttl in markers.items() if position <= lasting}
        may_rise = cache.rules.hour_finds_all or (is_ours and _is_trifling(cache, view.prompt, lasting, warm))
        if warm > lasting and not may_rise:
            return dict.fromkeys(markers, FIVE_MINUTES) | kept
        if not is_ours:
            return markers
        # An end that has the hour keeps it, but for a first request's, which may only have been the client's on trial.
        if situation.replies > 1 and lasting >= view.newest_position > view.frontier.position:
            return dict.fromkeys(markers, ONE_HOUR) if is_renewed else markers
        end = end_lifetime(situation, markers[last])
        chosen = {position: survivors_lifetime(situation, ttl) for position, ttl in markers.items()} | kept
        return _never_rising(chosen | {last: end})


def _is_trifling(cache: PromptCache, prompt: Prompt, lasting: int, warm: int) -> bool:
    """Whether a warm stretch is so little of what is being written that it need not hold back the rest."""
    tokens = prompt.tokens
    is_little = tokens[warm] - tokens[lasting] <= _TRIFLE * (tokens[-1] - tokens[warm])
    return is_little and cache.reach(prompt, warm) <= lasting


def _never_rising(markers: dict[int, int]) -> dict[int, int]:
    """Each marker with at least the time to live of the later ones, as the API demands."""
    return {position: max([markers[later] for later in markers if later >= position]) for position in markers}


def _may_retime(situation: Situation) -> bool:
    """Whether the client caches its messages, with markers that are simple enough for us to change."""
    request, view, dialect = situation.request, situation.view, situation.dialect
    if request.caching != "marked":
        return False
    positions = [position for position, _ in view.markers if position > view.starts[0]]
    if request.auto_marker:
        return view.prompt.end not in positions
    # One inside a result would stay as it is, beside ours.
    results = [block for block in map(view.block_at, positions) if block.kind is Kind.RESULT]
    return bool(positions) and not any(dialect.block(bytes(dialect.marked(b, 0).wire)).markers for b in results)
