"""Laying out the tools of a view that defers some. This is part of the rendering: see versions.py.

The prompt must not notice servers come and go. So the tools that were kept, the stubs and every tool that a result
refers to are declared from the plan, in its order, whether or not the client still has them.
"""

from collections.abc import Callable, Collection, Sequence

from pager.core.history import Block, Request
from pager.core.tool_names import OUR_TOOLS
from pager.dialects.base import Deferring, Dialect
from pager.engine.plan.parts import Deferral
from pager.engine.plan.plan import Plan


def clients_tools(request: Request) -> dict[str, Block]:
    """The client's tools that we could defer, by name. Of two with one name, which no API accepts, the first counts."""
    tools: dict[str, Block] = {}
    for tool in request.tools:
        if tool.tool.isprintable() and not (tool.opaque or tool.deferred or tool.tool.startswith(OUR_TOOLS)):
            tools.setdefault(tool.tool, tool)
    return tools


def hidden_tools(request: Request, deferral: Deferral) -> dict[str, Block]:
    """The client's tools that are hidden, by name."""
    return {name: tool for name, tool in clients_tools(request).items() if deferral.hides(name)}


class ToolLayout:
    """Lays out the tools of a plan that defers some. It keeps the blocks that it made last time, only for speed."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._made: dict[object, Block] = {}

    def tools(self, request: Request, plan: Plan) -> list[Block]:
        """The tools that follow the recall tool."""
        dialect, deferral, current = self._dialect, plan.deferral, clients_tools(request)
        assert deferral
        gone = {name: dialect.read_tool(wire) for name, wire in plan.definitions.items() if name not in current}
        known = gone | current
        hidden = {name: known[name] for name in sorted(known) if deferral.hides(name)}
        ours = {*hidden, *deferral.kept}
        tools = [dialect.tool(*deferral.finder.fields)]
        tools += [
            tool
            for tool in request.tools
            if not tool.tool.startswith(OUR_TOOLS) and (tool.opaque or tool.deferred or tool.tool not in ours)
        ]
        tools += [known[name] for name in deferral.kept]
        if request.forced:  # no search can come before the call
            tools += hidden.values()
        elif deferral.stubs is None and isinstance(dialect, Deferring):
            room = dialect.max_tools - 1 - len(tools)
            tools += self._make(_at_most(room, list(hidden.values()), plan.definitions), dialect.deferred)
        else:
            tools += [*self._make(deferral.stubs or (), lambda stub: dialect.tool(*stub.fields)), *hidden.values()]
        return _with_one_marker(dialect, _distinct(tools), request)

    def listed(self, request: Request, plan: Plan) -> list[Block]:
        """The client's tools in its own order, with those of the plan's listing deferred."""
        dialect, listing, declared = self._dialect, plan.listing, {tool.tool for tool in request.tools}
        assert listing and isinstance(dialect, Deferring)
        gone = [dialect.read_tool(wire) for name, wire in plan.definitions.items() if name not in declared]
        tools = [*request.tools, *map(dialect.deferred, gone)]
        if request.forced or not listing.names:  # no search can come before a forced tool call
            return tools
        hidden = [tool for tool in tools if tool.tool in listing.names and not tool.deferred]
        made = dict(zip(hidden, self._make(hidden, dialect.deferred), strict=True))
        made |= {tool: dialect.described(tool, listing.text) for tool in tools if tool.tool == listing.search}
        tools = [made.get(tool, tool) for tool in tools]
        return _with_one_marker(dialect, tools, request) if any(tool.markers for tool in hidden) else tools

    def _make[T](self, sources: Sequence[T], make: Callable[[T], Block]) -> list[Block]:
        self._made = {source: self._made.get(source) or make(source) for source in sources}
        return list(self._made.values())


def _at_most(room: int, tools: list[Block], referenced: Collection[str]) -> list[Block]:
    """Those that are left out can still be found, and are declared from then on."""
    if len(tools) <= room:
        return tools
    omitted = set([tool for tool in tools if tool.tool not in referenced][room - len(tools) :])
    return [tool for tool in tools if tool not in omitted]


def _distinct(tools: Sequence[Block]) -> list[Block]:
    first: dict[object, Block] = {}
    for tool in tools:
        first.setdefault(tool.tool or tool, tool)
    return list(first.values())


def _with_one_marker(dialect: Dialect, tools: list[Block], request: Request) -> list[Block]:
    """The client's last marker on a tool goes to the last tool that is in the prompt."""
    tools = [dialect.marked(tool, 0) if tool.markers else tool for tool in tools]
    if markers := [ttl for tool in request.tools for ttl in tool.markers]:
        last = max(index for index, tool in enumerate(tools) if not tool.deferred)
        tools[last] = dialect.marked(tools[last], markers[-1])
    return tools
