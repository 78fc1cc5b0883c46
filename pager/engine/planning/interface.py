"""What a pass is. The passes themselves, and their order, are in engine/passes."""

from abc import abstractmethod
from typing import ClassVar

from pager.engine.planning.proposal import Proposal
from pager.engine.planning.situation import Situation


class Pass:
    """The maker of one kind of edit. It keeps no state, since every conversation and thread shares it."""

    edit: ClassVar[str]  # the name under which steps, events and the log list it while it is in force
    required: ClassVar[bool] = False  # the conversation would break without it. All others stop when paging is off
    pausable: ClassVar[bool] = True  # an optional pass also stops while the circuit breaker is open
    keeps_limit: ClassVar[bool] = False  # it also runs when a rejected request is tried without optional edits


class PlanPass(Pass):
    """A pass that changes what the model reads. What it proposes is stored in the plan."""

    @abstractmethod
    def propose(self, situation: Situation) -> Proposal | None:
        """What to add to the plan, if anything. It is asked at every request: retries and side requests too."""

    def failure(self, situation: Situation) -> str:
        """What the user must be told, once the proposal has been applied. Empty if all is well."""
        return ""


class MarkerPass(Pass):
    """A pass that changes only how a request is cached. It decides anew at each request, once the plan is final."""

    @abstractmethod
    def mark(self, situation: Situation, markers: dict[int, int]) -> dict[int, int]:
        """The markers to send instead of these. Each is a position and a time to live, in seconds."""
