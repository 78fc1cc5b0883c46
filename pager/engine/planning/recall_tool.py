"""Giving the model the recall tool, which happens only when there is first something to recall.

A tool that is declared in the ordinary way stands before everything else. It gives up the whole cache, with the prefix
that other users keep warm, and spoils all thinking. So where the API allows it the tool is declared as deferred, which
changes nothing in the prompt, and is *loaded* by a small exchange of our own where the view changes anyway.
"""

from dataclasses import dataclass

from msgspec.structs import replace

from pager.core import traits
from pager.core.history import Request
from pager.core.models import Model
from pager.engine.plan.plan import NO_PLAN, Change, Loading, Plan, Wording
from pager.engine.plan.wording import RECALL

TOKENS = 250  # about what the tool and its loading add to a view


@dataclass(frozen=True, slots=True)
class RecallTool:
    """Adds the tool to a change of one request's plan, unless the plan has it already."""

    request: Request
    model: Model
    wording: Wording  # for a plan that has none
    may_defer: bool  # tools can be deferred at its upstream, and are not known to lose money there

    def spoils_prefix(self, plan: Plan) -> bool:
        """Whether to offer it now would change the very start of the prompt."""
        # A server that clears old results might clear the one that loads the tool.
        return not plan.wording and (not self.may_defer or self.request.pruned)

    def declared(self, plan: Plan, change: Change) -> Change:
        """So that a call of it, or a reference to it, is valid. The model need not see it."""
        if plan.wording:
            return change
        if self.spoils_prefix(plan):
            return self.declared_plainly(plan, change)
        return replace(change, wording=self.wording, loading=Loading(0, RECALL))

    def offered(self, plan: Plan, change: Change, before: int, turn_began: int) -> Change:
        """So that the model sees it, from the reply to call `before` on."""
        if plan.offers_recall:
            return change
        if self.spoils_prefix(plan):
            return self.declared_plainly(plan, change)
        return self._loaded(plan, change, before, turn_began)

    def carried(self, change: Change, turn_began: int) -> Change:
        """The first change of a new history's plan, which has the tool as the last history had it.

        A history that starts afresh has no cache to lose, so there a tool that was declared plainly is deferred.
        """
        is_afresh = not self.request.history[-1].replies
        if change.loading and change.loading.before:
            return self._loaded(NO_PLAN, change, change.loading.before, turn_began)
        if change.wording and not change.loading and is_afresh and not self.spoils_prefix(NO_PLAN):
            return self._loaded(NO_PLAN, change, 1, turn_began)
        return change

    def declared_plainly(self, plan: Plan, change: Change) -> Change:
        replies = self.request.history[-1].replies
        thinking = ((1, replies),) if replies and self.model.binds_thinking else change.thinking
        return replace(change, start=0, wording=self._wording(plan, change), loading=None, thinking=thinking)

    def _loaded(self, plan: Plan, change: Change, before: int, turn_began: int) -> Change:
        if self.request.manual_thinking and before == turn_began:  # a turn must open with the model's own thinking
            if before > self.request.history[-1].replies:  # and this one may end with its first reply
                return self.declared_plainly(plan, change)
            before += 1
        return replace(change, wording=self._wording(plan, change), loading=self._loading(before))

    def _wording(self, plan: Plan, change: Change) -> Wording:
        """A conversation keeps the one that it began with."""
        return plan.wording or change.wording or self.wording

    def _loading(self, before: int) -> Loading:
        """By the client's own search for tools if it has one, since that is how the model expects tools to arrive."""
        for tool in self.request.tools:
            if (selects := traits.tool(tool.tool).selects) and not tool.deferred:
                return Loading(before, tool.tool, {"query": selects + RECALL})
        return Loading(before, RECALL)
