"""The passes that declare the recall tool though no page leaves. Where one does, the planner adds it by itself."""

from pager.engine.plan.edits import Edit
from pager.engine.plan.wording import naming_our_tools
from pager.engine.planning.interface import PlanPass
from pager.engine.planning.proposal import Proposal, RecallNeed
from pager.engine.planning.situation import Situation


class UndeferRecall(PlanPass):
    """Declares the recall tool plainly once the model or the upstream no longer takes it deferred."""

    edit = Edit.RECALL
    required = True

    def propose(self, situation: Situation) -> Proposal | None:
        if situation.plan.loading and not situation.can_defer:
            return Proposal(recall=RecallNeed.PLAIN)
        return None


class OfferProjectRecall(PlanPass):
    """Gives a new conversation the recall tool at once, if that can reach the project's other conversations."""

    edit = Edit.RECALL

    def propose(self, situation: Situation) -> Proposal | None:
        if not situation.lineage.conversation and not situation.replies and situation.project_recall:
            return Proposal(recall=RecallNeed.OFFERED)
        return None


class DeclareRecall(PlanPass):
    """Declares the recall tool where the history names it and the plan doesn't have it."""

    edit = Edit.RECALL
    required = True

    def propose(self, situation: Situation) -> Proposal | None:
        lineage, plan = situation.lineage, situation.plan
        if plan.wording or situation.is_retry:
            return None
        if not (naming := naming_our_tools(situation.request.history, lineage.recorded)):
            return None
        if not lineage.conversation:  # we have paged it, and lost its plan
            return Proposal(recall=RecallNeed.DECLARED, thinking=situation.thinking.of_lost_view())
        # A tool call can be answered without the tool, and is not worth the whole cache. A reference can't dangle.
        if situation.recall_tool.spoils_prefix(plan) and not any(block.opaque for block in naming):
            return None
        return Proposal(recall=RecallNeed.DECLARED)
