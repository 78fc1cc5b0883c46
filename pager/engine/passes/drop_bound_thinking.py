"""Thinking that the API would refuse though this request edits nothing: it is bound to a view that is not this one."""

from pager.engine.plan.edits import Edit
from pager.engine.plan.parts import Ranges
from pager.engine.planning.interface import PlanPass
from pager.engine.planning.proposal import Proposal
from pager.engine.planning.situation import Situation
from policies.interface import is_replay_only


class DropBoundThinking(PlanPass):
    """Leaves it out: all of it if its plan is lost, and after a switch of models what a collection had kept."""

    edit = Edit.THINKING
    required = True

    def propose(self, situation: Situation) -> Proposal | None:
        if is_replay_only(situation.setup.policy):
            return None
        thoughts = situation.view.thoughts
        if thoughts and situation.trial and situation.trial.drops_thinking:
            refused: Ranges = ((1, situation.replies),)
        elif thoughts and _has_lost_its_plan(situation):
            refused = situation.thinking.of_lost_view()
        else:
            refused = situation.thinking.kept_by_another_model(thoughts, situation.plan.collected)
        return Proposal(thinking=refused) if refused else None


def _has_lost_its_plan(situation: Situation) -> bool:
    """Whether we once edited this history, and its records have since expired, or were forgotten or deleted."""
    is_new = not situation.lineage.conversation or (situation.trial and not situation.conversation.pauses.calls)
    return bool(is_new) and situation.setup.records.was_edited(situation.request.history[0].head)
