from dataclasses import dataclass
from typing import Annotated, ClassVar

from policies.interface import Decision, Moment
from policies.parameters import Count, Search


@dataclass(frozen=True)
class SlidingMask:
    """Observation masking, as in "The Complexity Trap": only the results of the last few calls are shown."""

    replay_only: ClassVar[bool] = True

    keep: Annotated[Count, Search(1, 100)] = 10  # calls

    def decide(self, moment: Moment) -> Decision:
        return Decision([page for page in moment.pages if moment.call - page.born > self.keep], reason="age")
