"""Deciding which tools to defer."""

from collections.abc import Callable, Sequence

from pager.core import sizes, traits
from pager.core.history import Block, Request
from pager.core.tool_names import is_mcp
from pager.engine.passes.tools import wording
from pager.engine.passes.tools.stubs import with_stubs
from pager.engine.plan.edits import Edit
from pager.engine.plan.parts import Deferral
from pager.engine.plan.wording import FIND_TOOLS
from pager.engine.planning.interface import PlanPass
from pager.engine.planning.options import Options
from pager.engine.planning.proposal import Proposal, RecallNeed
from pager.engine.planning.situation import Situation
from pager.engine.render.tools import clients_tools
from pager.engine.state.tool_usage import RECENT, Habits


class DeferTools(PlanPass):
    """Hides the tools that are unlikely to be called, in a history that has no recorded prefix."""

    edit = Edit.TOOLS
    pausable = False  # a history that begins during a pause would get no second chance

    def propose(self, situation: Situation) -> Proposal | None:
        request, lineage = situation.request, situation.lineage
        if (lineage.conversation and not lineage.donor) or situation.plan.deferral or not request.is_main:
            return None
        # Midway it would cost the cache. But a history that has searched before has lost its plan, and its cache too.
        if situation.replies and not any(entry.tool == FIND_TOOLS for entry in situation.table.entries):
            return None
        records = situation.setup.records
        if not (deferral := decide(request, situation.options, lambda: Habits(records.tool_usages(RECENT)))):
            return None
        tools = clients_tools(request)
        return Proposal(
            deferral=deferral if situation.recall_tool.may_defer else with_stubs(situation, deferral),
            definitions={name: bytes(tools[name].wire) for name in deferral.kept},
            recall=RecallNeed.PLAIN,  # the tools change anyway
        )


def decide(request: Request, options: Options, read_habits: Callable[[], Habits]) -> Deferral | None:
    """The tools to hide from a conversation's first request on. None if deferring would not pay."""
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


def _tokens(tools: Sequence[Block]) -> int:
    """By their bytes: replay corrects a block's own count, and must still decide as the proxy does."""
    return sum([len(memoryview(tool.wire)) for tool in tools]) // sizes.BYTES_PER_TOKEN
