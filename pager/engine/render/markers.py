"""Cache markers: where the client has set them in a view, and how others are written into it."""

from collections.abc import Mapping

from pager.core.cache import FIVE_MINUTES, ONE_HOUR
from pager.core.history import Block, Kind, Message, Request
from pager.dialects.base import Dialect
from pager.engine.render.view import View

MAX_MARKERS = 4
_FRONTIERS = 8
_MARKABLE = (Kind.TEXT, Kind.TOOL_CALL, Kind.RESULT, Kind.MEDIA)


def client_markers(view: View, request: Request) -> dict[int, int]:
    """The markers that the view has without ours, by position, with those that the API sets by itself."""
    markers = dict(view.markers)
    if request.auto_marker:
        markers.setdefault(view.prompt.end, request.auto_marker)
    if request.caching == "prefix":  # there are entries everywhere, and these are the ones that an edit would hit
        positions = [view.starts[0], *[fold.position for fold in view.folds[-_FRONTIERS:]]]
        markers |= {position: request.auto_marker for position in positions if position}
    return markers


def has_spare(view: View, request: Request, markers: Mapping[int, int]) -> bool:
    """Whether one more could be set beside these. A client that sets none has chosen not to pay for writes."""
    return request.caching == "marked" and 0 < _used(view, request, markers) < MAX_MARKERS


def borrowable(view: View, markers: Mapping[int, int]) -> int:
    """The first marker of the preamble, or 0. A request that hits an entry among its messages has no use for it."""
    return min([position for position in markers if position <= view.starts[0]], default=0)


def is_markable(view: View, position: int) -> bool:
    """Whether the API takes a new marker at this position."""
    if not view.starts[0] < position <= view.prompt.end:
        return 0 < position <= view.starts[0]
    block = view.block_at(position)
    if view.messages[view.locate(position)[0]].opaque:  # such as one with `clear_at`, which takes none
        return False
    return block.kind in _MARKABLE and not block.markers and (block.kind is not Kind.TEXT or bool(block.text.strip()))


def objection(view: View, request: Request, markers: Mapping[int, int]) -> str:
    """Why these markers can't be sent in place of the client's. Empty if they can."""
    asked = client_markers(view, request)
    if request.caching != "marked":
        return "this API takes none"
    if _used(view, request, markers) > max(MAX_MARKERS, _used(view, request, asked)):
        return "there are too many"
    if not all(is_markable(view, position) for position in markers.keys() - asked.keys()):
        return "one is on a block that takes none"
    if request.auto_marker and view.prompt.end not in markers:
        return "the API's own can't be removed"
    if not {FIVE_MINUTES, ONE_HOUR}.issuperset(markers.values()):
        return "one has an unknown time to live"
    return "their times to live rise along the prompt" if _rises(markers) and not _rises(asked) else ""


def with_markers(
    dialect: Dialect, view: View, request: Request, markers: Mapping[int, int]
) -> tuple[Request, list[Block], list[Message]]:
    """The request, tools and messages with these markers set. A time to live of 0 removes one."""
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
            index, offset = view.locate(position)
            blocks = list(messages[index].blocks)
            blocks[offset] = dialect.marked(blocks[offset], ttl)
            messages[index] = dialect.message(messages[index].role, blocks, messages[index])
    return dialect.retimed(request, system, automatic), tools, messages


def _used(view: View, request: Request, markers: Mapping[int, int]) -> int:
    """The API also counts those on deferred tools, and several at one position."""
    clients = len(view.markers) + sum([len(tool.markers) for tool in view.tools if tool.markers and tool.deferred])
    if request.auto_marker:
        clients += 1
    return clients + len(markers) - len(client_markers(view, request))


def _rises(markers: Mapping[int, int]) -> bool:
    lifetimes = [markers[position] for position in sorted(markers)]
    return lifetimes != sorted(lifetimes, reverse=True)
