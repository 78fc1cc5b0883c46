from dataclasses import dataclass
from typing import Annotated

from policies.interface import Decision, Moment
from policies.parameters import Count, Search


@dataclass(frozen=True)
class WorkingSet:
    """Denning's working set: a page stays while it was made or used within a window of calls."""

    window: Annotated[Count, Search(2, 200)] = 20

    def decide(self, moment: Moment) -> Decision:
        idle = [page for page in moment.pages if moment.call - max(page.born, page.used) > self.window]
        return Decision(idle, reason="idle")
