"""Deciding which tools to defer."""

from collections.abc import Sequence

from pager.core import sizes
from pager.core.history import Block, Request
from pager.core.tool_names import is_mcp
from pager.dialects.base import Dialect
from pager.engine.passes.tools import wording
from pager.engine.passes.tools.choosing import defers_by_itself, seldom_called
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
        if situation.options.defer == "none" or defers_by_itself(request):
            return None
        habits = Habits(situation.setup.records.tool_usages(RECENT))
        built_in = seldom_called(situation, habits)
        if not (deferral := decide(situation.dialect, request, situation.options, habits, built_in)):
            return None
        tools = clients_tools(request)
        return Proposal(
            deferral=deferral if situation.recall_tool.may_defer else with_stubs(situation, deferral),
            definitions={name: bytes(tools[name].wire) for name in deferral.kept},
            recall=RecallNeed.PLAIN,  # the tools change anyway
        )


def decide(
    dialect: Dialect, request: Request, options: Options, habits: Habits, built_in: Sequence[Block] = ()
) -> Deferral | None:
    """The tools to hide from a conversation's first request on. None if deferring would not pay.

    The tools of servers decide that, and `built_in` go along. Only with `defer` at "all" do those count too.
    """
    servers = [tool for name, tool in clients_tools(request).items() if is_mcp(name)]
    offered = [*servers, *built_in] if options.defer == "all" else servers
    unused = sum([_tokens([tool]) * (1 - habits.share(tool.tool)) for tool in offered])
    if defers_by_itself(request) or _tokens(offered) <= options.defer_tokens or unused <= _tokens(offered) / 2:
        return None
    kept = {tool.tool for tool in servers if habits.often(tool.tool)}
    hidden = [tool.tool for tool in servers if tool.tool not in kept]
    finder = wording.finder(hidden, map(dialect.definition, built_in), stubs=False)
    return Deferral(finder, tuple(sorted(kept)), tuple(sorted([tool.tool for tool in built_in])))


def _tokens(tools: Sequence[Block]) -> int:
    """By their bytes: replay corrects a block's own count, and must still decide as the proxy does."""
    return sum([len(memoryview(tool.wire)) for tool in tools]) // sizes.BYTES_PER_TOKEN
