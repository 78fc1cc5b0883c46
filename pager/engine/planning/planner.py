"""The planner: it runs the passes over one request, and alone turns their proposals into changes of the plan."""

import dataclasses
from collections.abc import Iterable

from msgspec.structs import replace

from pager.engine.plan.decisions import Decisions
from pager.engine.plan.edits import Edit
from pager.engine.plan.plan import NO_PLAN, Change, Plan
from pager.engine.planning.inheritance import from_donor, from_ended
from pager.engine.planning.interface import MarkerPass, Pass, PlanPass
from pager.engine.planning.proposal import Proposal, RecallNeed
from pager.engine.planning.situation import Situation
from pager.engine.render.markers import client_markers, objection
from pager.engine.state.forecast import Forecast
from pager.engine.state.records import Conversation


class Planner:
    """Decides the plan and the markers of one request. It begins with the plan that the request inherits."""

    def __init__(self, situation: Situation) -> None:
        self.situation = situation
        self.inherited = self._inherit()
        self.fallback = self.inherited  # the last plan before any more text left, which needs no durable store
        self.uncollected: Forecast | None = None  # the view as it was before this request's collection
        situation.view.render(situation.request, self.inherited, situation.model)

    def read_pages(self) -> None:
        """Bring the page table up to date, which the plan passes need."""
        situation = self.situation
        situation.branch.follow(situation.request.history, situation.plan, anew=bool(situation.lineage.donor))

    def decide_plan(self, passes: Iterable[Pass]) -> None:
        """Ask each plan pass that may run, in order, and apply what it proposes."""
        situation = self.situation
        for each in passes:
            if not isinstance(each, PlanPass) or not self._may_run(each):
                continue
            if proposal := each.propose(situation):
                self._apply(proposal, each.edit)
            if failure := each.failure(situation):
                situation.failures.append(failure)

    def decide_markers(self, passes: Iterable[Pass], asked: dict[int, int]) -> tuple[dict[int, int], frozenset[str]]:
        """The markers to send in place of the client's, and the edits of the marker passes that changed them."""
        situation, markers, edits = self.situation, asked, set()
        for each in passes:
            if not isinstance(each, MarkerPass) or not self._may_run(each):
                continue
            if (changed := each.mark(situation, markers.copy())) == markers:
                continue
            if reason := objection(situation.view, situation.request, changed):
                situation.failures.append(f"the cache markers of {type(each).__name__} were not sent, since {reason}")
            else:
                markers = changed
                edits.add(each.edit)
        return markers, frozenset(edits)

    def switch_to(self, plan: Plan) -> None:
        """Go on under this plan, with the table and the view that it gives."""
        situation = self.situation
        situation.branch.follow(situation.request.history, plan)
        situation.view.render(situation.request, plan, situation.model)

    def assume(self, conversation: Conversation) -> None:
        """Go on with this guess about the conversation's caches, and keep it for its other requests."""
        situation = self.situation
        situation.beliefs = dataclasses.replace(situation.beliefs, conversation=conversation)
        if not situation.only_counts:
            situation.setup.records.note(conversation)

    def _inherit(self) -> Plan:
        situation, lineage = self.situation, self.situation.lineage
        if lineage.donor:
            table = situation.branch.follow(situation.request.history, NO_PLAN)
            return NO_PLAN.then(Change.of(from_donor(situation, lineage.donor), table.anchor))
        if lineage.plan.ended:
            return NO_PLAN.then(Change.of(from_ended(situation, lineage.plan), lineage.plan.anchor))
        return lineage.plan

    def _may_run(self, each: Pass) -> bool:
        situation = self.situation
        if each.required:
            return True
        if situation.off or (each.pausable and situation.is_paused):
            return False
        if situation.trial and situation.trial.is_last and not each.keeps_limit:
            return False
        if isinstance(each, PlanPass):
            return not situation.options.markers_only
        return situation.beliefs.allow(each.edit)

    def _apply(self, proposal: Proposal, edit: str) -> None:
        situation, coming = self.situation, self.situation.replies + 1
        answers = {key: replace(answer, made_by=answer.made_by or edit) for key, answer in proposal.answers.items()}
        decisions = self._with_recall(replace(proposal.decisions(), answers=answers), proposal.recall)
        decisions = replace(decisions, thinking=situation.thinking.left_out(decisions, keeping=proposal.keeps_thinking))
        if situation.is_retry and not situation.trial and decisions.first_changed(coming) < coming:
            # This history has gone out in two views now, and the reply that the client keeps may be bound to either.
            decisions = replace(decisions, thinking=decisions.thinking + situation.thinking.of_coming_reply())
        if decisions.collected and not self.uncollected and situation.setup.live:
            asked = client_markers(situation.view, situation.request)
            self.uncollected = situation.beliefs.forecast(situation.view, asked)
        change = Change.of(decisions, situation.table.anchor, decisions.first_changed(coming), proposal.reason)
        has_lost_text = situation.plan is not self.fallback or edit == Edit.CUTS
        self.switch_to(situation.plan.then(change))
        if not has_lost_text and len(situation.plan.out) == len(self.inherited.out):
            self.fallback = situation.plan

    def _with_recall(self, decisions: Decisions, need: RecallNeed) -> Decisions:
        situation, tool, plan = self.situation, self.situation.recall_tool, self.situation.plan
        if need is RecallNeed.PLAIN:
            return tool.declared_plainly(plan, decisions)
        if need is RecallNeed.OFFERED or decisions.out:
            shed = [first for first, _ in decisions.thinking]
            before = min([decisions.first_affected(situation.replies + 1), *shed])
            return tool.offered(plan, decisions, before, situation.table.turn_began)
        if need is RecallNeed.DECLARED:
            return tool.declared(plan, decisions)
        return decisions
