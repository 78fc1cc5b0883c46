"""Giving the model the recall tool, which happens only when there is first something to recall.

A tool that is declared in the ordinary way stands before everything else. It gives up the whole cache, with the prefix
that other users keep warm, and spoils all thinking. So where the API allows it the tool is declared as deferred, which
changes nothing in the prompt, and is *loaded* by a small exchange of our own where the view changes anyway.
"""

import msgspec
from msgspec.structs import replace

from pager.core import traits
from pager.core.history import Request
from pager.engine.plan.decisions import Decisions
from pager.engine.plan.parts import Loading, Wording
from pager.engine.plan.plan import NO_PLAN, Plan
from pager.engine.plan.wording import RECALL

RECALL_TOKENS = 250  # about what the tool and its loading add to a view


class RecallTool(msgspec.Struct, frozen=True):
    """The ways of adding the recall tool to the decisions for one request."""

    request: Request
    wording: Wording  # for a plan that has none
    may_defer: bool  # tools can be deferred at its upstream, and are not known to lose money there
    may_load: bool  # it takes the tool call of ours that loads one

    def spoils_prefix(self, plan: Plan) -> bool:
        """Whether to offer it now would change the very start of the prompt."""
        if not (self.may_load or plan.offers_recall):
            return True
        # A server that clears old results might clear the one that loads the tool.
        return not plan.wording and (not self.may_defer or self.request.pruned)

    def declared(self, plan: Plan, decisions: Decisions) -> Decisions:
        """The decisions with the tool declared, so that a tool call or a reference is valid."""
        if plan.wording:
            return decisions
        if self.spoils_prefix(plan):
            return self.declared_plainly(plan, decisions)
        return replace(decisions, wording=self.wording, loading=Loading(0, RECALL))

    def offered(self, plan: Plan, decisions: Decisions, before: int, turn_began: int) -> Decisions:
        """The decisions with the tool in the model's sight, from the reply to call `before` on."""
        if plan.offers_recall:
            return decisions
        if self.spoils_prefix(plan):
            return self.declared_plainly(plan, decisions)
        return self._loaded(plan, decisions, before, turn_began)

    def declared_plainly(self, plan: Plan, decisions: Decisions) -> Decisions:
        """The decisions with the tool among the others, at the start of the prompt."""
        return replace(decisions, wording=self._wording(plan, decisions), loading=None)

    def inherited(self, decisions: Decisions, turn_began: int) -> Decisions:
        """The first decisions of a new history's plan, with the tool as the last history had it.

        A history that starts afresh has no cache to lose, so there a tool that was declared plainly is deferred.
        """
        is_afresh = not self.request.history[-1].replies
        if decisions.loading and not self.may_load and is_afresh:
            return self.declared_plainly(NO_PLAN, decisions)
        if decisions.loading and decisions.loading.before:
            return self._loaded(NO_PLAN, decisions, decisions.loading.before, turn_began)
        if decisions.wording and not decisions.loading and is_afresh and not self.spoils_prefix(NO_PLAN):
            return self._loaded(NO_PLAN, decisions, 1, turn_began)
        return decisions

    def _loaded(self, plan: Plan, decisions: Decisions, before: int, turn_began: int) -> Decisions:
        if self.request.manual_thinking and before == turn_began:  # a turn must open with the model's own thinking
            if before > self.request.history[-1].replies:  # and this one may end with its first reply
                return self.declared_plainly(plan, decisions)
            before += 1
        loading = self._loading(before, decisions.loading.like if decisions.loading else "")
        return replace(decisions, wording=self._wording(plan, decisions), loading=loading)

    def _wording(self, plan: Plan, decisions: Decisions) -> Wording:
        """A conversation keeps the one that it began with."""
        return plan.wording or decisions.wording or self.wording

    def _loading(self, before: int, like: str) -> Loading:
        """By the client's own search for tools if it has one, since that is how the model expects tools to arrive."""
        replies = (link.message for link in self.request.history if link.message.tool_calls)
        like = next((reply.tool_calls[0].call_id for reply in replies), like)
        for tool in self.request.tools:
            if (selects := traits.tool(tool.tool).selects) and not tool.deferred:
                return Loading(before, tool.tool, {"query": selects + RECALL}, like)
        return Loading(before, RECALL, like=like)
