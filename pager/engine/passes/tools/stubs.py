"""The changes that lazy tools make to a plan. The planner applies them, and they are frozen like any other."""

from dataclasses import dataclass

from msgspec.structs import replace

from pager.core.history import Request
from pager.dialects.base import Dialect
from pager.engine.passes.tools.answer_searches import ToolAnswers, spelt_out
from pager.engine.passes.tools.defer import clients_tools, decide, hidden_tools, with_stubs
from pager.engine.plan.plan import RENDERING, Change, Deferral
from pager.engine.plan.wording import FIND_TOOLS, OUR_TOOLS
from pager.engine.planning.options import Options
from pager.engine.planning.recall_tool import RecallTool
from pager.engine.state.beliefs import Beliefs
from pager.engine.state.branch import Branch
from pager.engine.state.records import Records
from pager.engine.state.tool_usage import RECENT, Habits, Size, ToolUsage
from pager.search.tools.finder import Finder


@dataclass(frozen=True, slots=True)
class LazyTools:
    """For one request. The plan is that of the branch's view."""

    dialect: Dialect
    records: Records
    finder: Finder
    branch: Branch
    request: Request
    recall: RecallTool
    beliefs: Beliefs

    def begin(self, options: Options) -> Change | None:
        """For a history that has no recorded prefix. One that has searched before has lost its plan."""
        request, entries = self.request, self.branch.table.entries
        searched = any(entry.tool == FIND_TOOLS for entry in entries)
        if self.branch.view.plan.deferral or not request.is_main or (request.history[-1].replies and not searched):
            return None
        if not (deferral := decide(request, options, lambda: Habits(self.records.tool_uses(RECENT)))):
            return None
        tools = clients_tools(request)
        change = self._edit(deferral if self.recall.may_defer else with_stubs(self.dialect, request, deferral))
        return replace(change, definitions={name: bytes(tools[name].wire) for name in deferral.kept})

    def adapt(self, *, goes_to_stubs: bool) -> Change | None:
        """Go over to stubs if deferral is no longer to be had, and add those of a server that has connected."""
        plan = self.branch.view.plan
        assert plan.deferral
        if plan.deferral.stubs is None and goes_to_stubs:
            change = self._edit(with_stubs(self.dialect, self.request, plan.deferral))
            return replace(change, answers=spelt_out(self.dialect, plan))
        if plan.deferral.stubs is None or self._is_noted:
            return None
        deferral = with_stubs(self.dialect, self.request, plan.deferral)
        return None if deferral is plan.deferral else self._edit(deferral)

    def answer(self, settled: int) -> Change | None:
        """For the results after call `settled`, which no view has held yet."""
        plan, table = self.branch.view.plan, self.branch.table
        entries = [
            entry
            for entry in table.since(settled)
            if entry.key not in plan.answers and entry.key not in plan.out
            if entry.tool == FIND_TOOLS or (plan.deferral and plan.deferral.hides(entry.tool))
        ]
        if not entries or not plan.wording:
            return None
        made = ToolAnswers(self.dialect, self.finder, self.request, plan, self.recall.model.window)
        made.add(entries)
        if not made.answers:
            return None
        start = min(born for born, _ in made.answers)
        return replace(self._change(start, start + 1), answers=made.answers, definitions=made.definitions)

    def note(self, settled: int) -> None:
        """Record the tools that are offered and called, and have the search made ready for those that are new."""
        branch, view, name = self.branch, self.branch.view, self.beliefs.conversation.id
        called = {entry.tool for entry in branch.table.since(settled)}
        use = branch.tool_use if branch.tool_use and branch.tool_use.conversation == name else None
        if use and self._is_noted and called <= use.called and FIND_TOOLS not in called:
            return
        if view.plan.deferral and not self._is_noted:
            self.finder.expect(self.dialect, list(hidden_tools(self.request, view.plan.deferral).values()))
        loaded = view.plan.definitions
        sent = {tool.tool: tool.tokens for tool in view.tools if not tool.deferred or tool.tool in loaded}
        offered = {
            tool.tool: Size(tool.tokens, sent.get(tool.tool, 0))
            for tool in self.request.tools
            if not tool.tool.startswith(OUR_TOOLS)
        }
        use = self.records.tool_use(name) or ToolUsage(name, self.beliefs.conversation.started)
        branch.tool_use = replace(use, offered=use.offered | offered, called=use.called | called)
        branch.noted_tools = self.request.tools, view.plan.deferral
        if branch.tool_use != use:
            self.records.note(branch.tool_use)

    @property
    def _is_noted(self) -> bool:
        return self.branch.noted_tools == (self.request.tools, self.branch.view.plan.deferral)

    def _edit(self, deferral: Deferral) -> Change:
        """The tools change anyway, so the recall tool stands plainly among them."""
        return self.recall.declared_plainly(self.branch.view.plan, replace(self._change(0, 1), deferral=deferral))

    def _change(self, start: int, first_spoilt: int) -> Change:
        replies = self.request.history[-1].replies
        thinking = ((first_spoilt, replies),) if first_spoilt <= replies and self.recall.model.binds_thinking else ()
        return Change(rendering=RENDERING, anchor=self.branch.table.anchor, start=start, thinking=thinking)
