"""If the client leaves one of its four cache markers free, that one is ours.

An edit is only as cheap as the last entry before it, and entries exist only where markers were. So our marker keeps
an entry alive at the frontier, where the next collection will start.
"""

from bisect import bisect_right
from collections.abc import Mapping

from pager.core.cache import FIVE_MINUTES, LOOKBACK, PromptCache
from pager.engine.passes.choose_lifetimes import is_retiming
from pager.engine.plan.edits import Edit
from pager.engine.planning.interface import MarkerPass
from pager.engine.planning.situation import Situation
from pager.engine.render.markers import has_spare, is_markable
from pager.engine.render.view import View


class MarkFrontier(MarkerPass):
    """Adds our marker, in a conversation that has been edited."""

    edit = Edit.MARKER
    pausable = False  # the collection after a pause would have to rewrite the ledgers

    def mark(self, situation: Situation, markers: dict[int, int]) -> dict[int, int]:
        view, beliefs = situation.view, situation.beliefs
        if not situation.plan.wording or not has_spare(view, situation.request, markers):
            return markers
        if max(markers, default=0) <= view.starts[0]:  # the client caches none of its messages
            return markers
        asked = FIVE_MINUTES if is_retiming(situation) else markers[max(markers)]  # five minutes find any entry
        position = _best_position(view, markers, beliefs.cache(view), beliefs.now, asked)
        if position in markers or not view.starts[0] < position < max(markers) or not is_markable(view, position):
            return markers
        # Times to live may not rise along the prompt.
        return markers | {position: markers[min(marker for marker in markers if marker > position)]}


def _best_position(view: View, markers: Mapping[int, int], cache: PromptCache, now: float, asked: int) -> int:
    prompt, frontier = view.prompt, view.frontier.position
    hit = cache.find(prompt, max(markers), 1, now, asked)
    if hit > frontier:
        reached = any(prompt.reach(marker) <= hit <= marker for marker in markers)
        return (cache.find(prompt, frontier, 1, now, asked) or frontier) if reached else hit
    if hit <= view.starts[0] or prompt.reach(frontier) <= hit:
        return frontier
    # One marker can't both find the old entry and write the new one. Either go as far as it reaches, and leave the
    # rest to be written again next time, or give up the old entry. Those losses are weighed here.
    halfway = bisect_right(prompt.steps, prompt.steps[hit] + LOOKBACK - 1) - 1
    while halfway > hit and (prompt.reach(halfway) > hit or not is_markable(view, halfway)):
        halfway -= 1
    tokens = prompt.tokens
    return halfway if tokens[frontier] - tokens[halfway] < tokens[hit] - tokens[view.starts[0]] else frontier
