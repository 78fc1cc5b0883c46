"""In auto mode the server judges the tool calls in a request, so all of them must be in it."""

from msgspec.structs import replace

from pager.engine.plan.edits import Edit
from pager.engine.planning.collector import Collector
from pager.engine.planning.interface import PlanPass
from pager.engine.planning.proposal import Proposal
from pager.engine.planning.situation import Situation


class RestoreCalls(PlanPass):
    """Brings every folded tool call back when auto mode begins, and keeps tool calls from then on."""

    edit = Edit.PAGES
    required = True

    def propose(self, situation: Situation) -> Proposal | None:
        plan = situation.plan
        if not situation.request.guarded or plan.calls_stay:
            return None
        folded = [situation.table.by_key[key] for key, out in plan.out.items() if out.run]
        if not folded:
            return Proposal(calls_stay=True)
        return replace(Collector(situation, forced=True).mask(folded, "auto mode"), calls_stay=True)
