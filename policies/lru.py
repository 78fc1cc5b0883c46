from dataclasses import dataclass
from typing import Annotated

from policies.interface import Decision, Moment
from policies.parameters import Amount, Count, Search


@dataclass(frozen=True)
class LeastRecentlyUsed:
    """When the pages outgrow their room, those that were used longest ago leave. It knows nothing of prices."""

    room: Annotated[Count, Search(5000, 300_000)] = 50_000  # tokens
    refill: Annotated[Amount, Search(0.0, 1.0)] = 0.5  # the share of the room that is still full afterwards

    def decide(self, moment: Moment) -> Decision:
        held = sum(page.tokens for page in moment.pages)
        if held <= self.room:
            return Decision()
        leaving = []
        for page in sorted(moment.pages, key=lambda page: max(page.born, page.used)):
            if held > self.refill * self.room:
                leaving.append(page)
                held -= page.tokens
        return Decision(leaving, reason="full")
