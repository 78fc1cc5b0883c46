"""After a switch of models, the new one may refuse thinking that the old one kept through a collection."""

from pager.engine.plan.edits import Edit
from pager.engine.planning.interface import PlanPass
from pager.engine.planning.proposal import Proposal
from pager.engine.planning.situation import Situation
from policies.interface import is_replay_only


class DropBoundThinking(PlanPass):
    """Leaves out the thinking from before the last collection, if this model binds it."""

    edit = Edit.THINKING
    required = True

    def propose(self, situation: Situation) -> Proposal | None:
        if is_replay_only(situation.setup.policy):
            return None
        refused = situation.thinking.kept_by_another_model(situation.view.thoughts, situation.plan.collected)
        return Proposal(thinking=refused) if refused else None
