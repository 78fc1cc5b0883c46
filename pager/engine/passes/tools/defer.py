"""Deciding which tools to defer."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from pager.core import sizes, traits
from pager.core.history import Block, Request
from pager.core.tool_names import is_mcp
from pager.dialects.base import Dialect
from pager.engine.passes.tools import wording
from pager.engine.plan.plan import Deferral
from pager.engine.plan.wording import OUR_TOOLS
from pager.engine.planning.options import Options
from pager.engine.state.tool_usage import Habits
from policies import Moment

_STUB = 0.25  # of a definition's size
_HORIZON = 40  # calls in which a change to stubs must repay its price


def clients_tools(request: Request) -> dict[str, Block]:
    """Those that we could defer, by name. Of two with one name, which no API accepts, the first counts."""
    tools: dict[str, Block] = {}
    for tool in request.tools:
        if tool.tool.isprintable() and not (tool.opaque or tool.deferred or tool.tool.startswith(OUR_TOOLS)):
            tools.setdefault(tool.tool, tool)
    return tools


def hidden_tools(request: Request, deferral: Deferral) -> dict[str, Block]:
    return {name: tool for name, tool in clients_tools(request).items() if deferral.hides(name)}


def decide(request: Request, options: Options, read_habits: Callable[[], Habits]) -> Deferral | None:
    """For a conversation's first request. None if deferring would not pay."""
    if options.defer == "none" or any(tool.deferred or traits.TOOL_SEARCH.match(tool.tool) for tool in request.tools):
        return None
    tools = {name: tool for name, tool in clients_tools(request).items() if is_mcp(name) or options.defer == "all"}
    if _tokens(list(tools.values())) <= options.defer_tokens:
        return None
    habits = read_habits()
    built_in = sorted([name for name in tools if not is_mcp(name) and habits.never(name)])
    offered = [tool for name, tool in tools.items() if is_mcp(name) or name in built_in]
    unused = sum([_tokens([tool]) * (1 - habits.share(tool.tool)) for tool in offered])
    if _tokens(offered) <= options.defer_tokens or unused <= _tokens(offered) / 2:
        return None
    kept = {tool.tool for tool in offered if habits.often(tool.tool)}
    finder = wording.finder([tool.tool for tool in offered if tool.tool not in kept], stubs=False)
    return Deferral(finder, tuple(sorted(kept)), tuple(built_in))


def with_stubs(dialect: Dialect, request: Request, deferral: Deferral) -> Deferral:
    """With a stub for every hidden tool. It is the same object if none was missing."""
    hidden, stubs = hidden_tools(request, deferral), deferral.stubs or ()
    missing = sorted(hidden.keys() - {stub.name for stub in stubs})
    if deferral.stubs is not None and not missing:
        return deferral
    added = [wording.stub(dialect.definition(hidden[name])) for name in missing]
    return replace(deferral, finder=wording.finder(hidden, stubs=True), stubs=(*stubs, *added))


def stubs_pay(hidden: int, moment: Moment) -> bool:
    """In place of so many tokens of deferred tools that the upstream bills anyway. All that is cached is rewritten."""
    cached = moment.cached + hidden if moment.cached else 0
    freed = hidden * (1 - _STUB)
    return cached * (moment.write - moment.rent) - freed * moment.write < freed * moment.rent * _HORIZON


def _tokens(tools: Sequence[Block]) -> int:
    """By their bytes: replay corrects a block's own count, and must still decide as the proxy does."""
    return sum([len(memoryview(tool.wire)) for tool in tools]) // sizes.BYTES_PER_TOKEN
