"""Noting which tools a conversation is offered and which it calls, from which later conversations learn."""

from msgspec.structs import replace

from pager.core.tool_names import OUR_TOOLS
from pager.engine.plan.wording import FIND_TOOLS
from pager.engine.planning.situation import Situation
from pager.engine.render.tools import hidden_tools
from pager.engine.state.tool_usage import Size, ToolUsage


def has_same_tools(situation: Situation) -> bool:
    """Whether the client's tools and their deferral are as they were last noted."""
    return situation.branch.noted_tools == (situation.request.tools, situation.plan.deferral)


def note_tools(situation: Situation) -> None:
    """Record the tools that are offered and called, and have the search made ready for those that are new."""
    branch, plan, request, records = situation.branch, situation.plan, situation.request, situation.setup.records
    name, is_same = situation.conversation.id, has_same_tools(situation)
    called = {entry.tool for entry in situation.table.since(situation.lineage.recorded)}
    known = branch.tool_usage
    if known and known.conversation == name and is_same and called <= known.called and FIND_TOOLS not in called:
        return
    if plan.deferral and not is_same:
        situation.setup.finder.expect(situation.dialect, list(hidden_tools(request, plan.deferral).values()))
    in_prompt = [tool for tool in situation.view.tools if not tool.deferred or tool.tool in plan.definitions]
    sent = {tool.tool: tool.tokens for tool in in_prompt}
    theirs = [tool for tool in request.tools if not tool.tool.startswith(OUR_TOOLS)]
    offered = {tool.tool: Size(tool.tokens, sent.get(tool.tool, 0)) for tool in theirs}
    at_hand = known if known and known.conversation == name else None
    usage = records.tool_usage(name) or at_hand or ToolUsage(name, situation.conversation.started)
    branch.tool_usage = replace(usage, offered=usage.offered | offered, called=usage.called | called)
    branch.noted_tools = request.tools, plan.deferral
    if branch.tool_usage != usage:
        records.note(branch.tool_usage)
