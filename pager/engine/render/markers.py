"""Cache markers: where the client has set them in a view, and how others are written into it."""

from collections.abc import Mapping

from pager.core.history import Block, Message, Request
from pager.dialects.base import Dialect
from pager.engine.render.view import View

MAX_MARKERS = 4
_FRONTIERS = 8


def client_markers(view: View, request: Request) -> dict[int, int]:
    """The markers that the view has without ours, by position, with those that the API sets by itself."""
    markers = dict(view.markers)
    if request.auto_marker:
        markers.setdefault(view.prompt.end, request.auto_marker)
    if request.caching == "prefix":  # there are entries everywhere, and these are the ones that an edit would hit
        positions = [view.starts[0], *[fold.position for fold in view.folds[-_FRONTIERS:]]]
        markers |= {position: request.auto_marker for position in positions if position}
    return markers


def has_spare(view: View, request: Request) -> bool:
    """Whether a marker is free for us. A client that sets none has chosen not to pay for writes."""
    used = len(view.markers) + sum([len(tool.markers) for tool in view.tools if tool.markers and tool.deferred])
    if request.auto_marker:
        used += 1
    return request.caching == "marked" and 0 < used < MAX_MARKERS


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
            index, offset = view.locate(position)
            blocks = list(messages[index].blocks)
            blocks[offset] = dialect.marked(blocks[offset], ttl)
            messages[index] = dialect.message(messages[index].role, blocks, messages[index])
    return dialect.retimed(request, system, automatic), tools, messages
