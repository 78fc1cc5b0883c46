"""Our own cache markers.

An edit is only as cheap as the last entry before it, and entries exist only where markers were. So if the client leaves
one of its four markers free, ours keeps an entry alive at the frontier, where the next collection will start.

That collection needs two: one to find the old frontier's entry, which is often further back than a marker looks, and
one to write the new. For that request a marker is borrowed from the preamble, which the old entry covers anyway.
"""

from itertools import takewhile

from pager.core.cache import FIVE_MINUTES
from pager.engine.plan.edits import Edit
from pager.engine.planning.interface import MarkerPass
from pager.engine.planning.lifetimes import retiming
from pager.engine.planning.situation import Situation
from pager.engine.render.markers import borrowable, has_spare, is_markable


class MarkFrontier(MarkerPass):
    """Adds our markers, in a conversation whose messages have been edited."""

    edit = Edit.MARKER
    pausable = False  # the collection after a pause would have to rewrite the ledgers

    def mark(self, situation: Situation, markers: dict[int, int]) -> dict[int, int]:
        view, beliefs, request = situation.view, situation.beliefs, situation.request
        if not situation.plan.wording or request.caching != "marked" or max(markers, default=0) <= view.starts[0]:
            return markers
        prompt, cache, last = view.prompt, beliefs.cache(view), max(markers)
        is_retiming = retiming(situation) != "none" or beliefs.keeps_short_lifetime
        asked = FIVE_MINUTES if is_retiming else markers[last]  # five minutes find any entry
        hit, frontier = cache.find(prompt, last, 1, beliefs.now, asked), view.frontier.position
        if hit > frontier:  # nothing is written before the hit, so we can only renew the entry that there is
            frontier = cache.find(prompt, frontier, 1, beliefs.now, asked) or frontier
        if has_spare(view, request, markers) and _is_free(situation, markers, frontier):
            marked = _with(markers, frontier)
        else:
            marked = markers
        if any(cache.reach(prompt, marker) <= hit <= marker for marker in marked):
            return marked
        # The block at which the entry ends may take no marker, and one a little later finds it as well.
        reaching = takewhile(lambda position: cache.reach(prompt, position) <= hit, range(hit, last))
        if hit <= view.starts[0] or not (finder := next((p for p in reaching if _is_free(situation, marked, p)), 0)):
            return marked
        if has_spare(view, request, marked):
            return _with(marked, finder)
        if lent := borrowable(view, marked):
            return _with({position: ttl for position, ttl in marked.items() if position != lent}, finder)
        return _with(markers, finder) if has_spare(view, request, markers) else markers


def _is_free(situation: Situation, markers: dict[int, int], position: int) -> bool:
    view = situation.view
    return position not in markers and view.starts[0] < position < max(markers) and is_markable(view, position)


def _with(markers: dict[int, int], position: int) -> dict[int, int]:
    """Times to live may not rise along the prompt, so the new marker gets that of the next."""
    return markers | {position: markers[min([marker for marker in markers if marker > position])]}
