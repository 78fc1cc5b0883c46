"""Cache markers. The client's stay where they are, and if it leaves one free, that one is ours.

An edit is only as cheap as the last entry before it, and entries exist only where markers were. So our marker keeps
an entry alive at the frontier, where the next collection will start.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping

from pager.core.cache import FIVE_MINUTES, LOOKBACK, PromptCache
from pager.core.history import Block, Kind, Message, Request
from pager.dialects.base import Dialect
from pager.engine.render.view import View

MAX_MARKERS = 4
_FRONTIERS = 8
_MARKABLE = (Kind.TEXT, Kind.TOOL_CALL, Kind.RESULT, Kind.MEDIA)


def client_markers(view: View, request: Request) -> dict[int, int]:
    markers = dict(view.markers)
    if request.auto_marker:
        markers.setdefault(view.prompt.end, request.auto_marker)
    if request.caching == "prefix":  # there are entries everywhere, and these are the ones that an edit would hit
        positions = [view.starts[0], *[fold.position for fold in view.folds[-_FRONTIERS:]]]
        markers |= {position: request.auto_marker for position in positions if position}
    return markers


def has_spare(view: View, request: Request) -> bool:
    """A client that sets no marker has chosen not to pay for writes."""
    deferred = sum([len(tool.markers) for tool in view.tools if tool.markers and tool.deferred])
    return request.caching == "marked" and 0 < len(view.markers) + deferred + bool(request.auto_marker) < MAX_MARKERS


def spare_marker(view: View, request: Request, cache: PromptCache, now: float, *, retiming: bool) -> dict[int, int]:
    """Ours, if there is a use for it: a position and its time to live. With `retiming`, any entry can be had."""
    markers = client_markers(view, request)
    if not has_spare(view, request) or max(markers) <= view.starts[0]:
        return {}
    position = _best_position(view, markers, cache, now, FIVE_MINUTES if retiming else markers[max(markers)])
    if position in markers or not view.starts[0] < position < max(markers) or not _is_markable(view, position):
        return {}
    # Times to live may not rise along the prompt.
    return {position: markers[min(marker for marker in markers if marker > position)]}


def may_retime(dialect: Dialect, view: View, request: Request) -> bool:
    """Whether the client caches its messages, with markers that are simple enough for us to change."""
    if request.caching != "marked":
        return False
    positions = [position for position, _ in view.markers if position > view.starts[0]]
    if request.auto_marker:
        return view.prompt.end not in positions
    # One inside a result would stay as it is, beside ours.
    results = [block for position in positions if (block := _block_at(view, position)).kind is Kind.RESULT]
    return bool(positions) and not any(dialect.block(bytes(dialect.marked(b, 0).wire)).markers for b in results)


def with_markers(
    dialect: Dialect, view: View, request: Request, markers: Mapping[int, int]
) -> tuple[Request, list[Block], list[Message]]:
    """The request, tools and messages with these markers set."""
    if not markers:
        return request, view.tools.copy(), view.messages.copy()
    tools, messages = view.tools.copy(), view.messages.copy()
    shown = [index for index, tool in enumerate(tools) if not tool.deferred]
    system, automatic = dict[int, int](), 0
    for position, ttl in markers.items():
        if position <= len(shown):
            tools[shown[position - 1]] = dialect.marked(tools[shown[position - 1]], ttl)
        elif position <= view.starts[0]:
            system[position - len(shown) - 1] = ttl
        elif position == view.prompt.end and request.auto_marker:
            automatic = ttl
        else:
            index, offset = _locate(view, position)
            blocks = list(messages[index].blocks)
            blocks[offset] = dialect.marked(blocks[offset], ttl)
            messages[index] = dialect.message(messages[index].role, blocks, messages[index])
    return dialect.retimed(request, system, automatic), tools, messages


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
    while halfway > hit and (prompt.reach(halfway) > hit or not _is_markable(view, halfway)):
        halfway -= 1
    tokens = prompt.tokens
    return halfway if tokens[frontier] - tokens[halfway] < tokens[hit] - tokens[view.starts[0]] else frontier


def _locate(view: View, position: int) -> tuple[int, int]:
    index = bisect_left(view.starts, position) - 1
    return index, position - view.starts[index] - 1


def _block_at(view: View, position: int) -> Block:
    index, offset = _locate(view, position)
    return view.messages[index].blocks[offset]


def _is_markable(view: View, position: int) -> bool:
    block = _block_at(view, position)
    return block.kind in _MARKABLE and not block.markers and (block.kind is not Kind.TEXT or bool(block.text.strip()))
