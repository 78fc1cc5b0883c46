from dataclasses import dataclass
from typing import Annotated, ClassVar

from policies.interface import Decision, Moment
from policies.parameters import Count, Search


@dataclass(frozen=True)
class Threshold:
    """The API's context editing: above a size, all results but the last few are cleared."""

    replay_only: ClassVar[bool] = True

    trigger: Annotated[Count, Search(30_000, 400_000)] = 100_000  # tokens of context
    keep: Annotated[Count, Search(1, 30)] = 3  # calls
    least_gain: Annotated[Count, Search(0, 100_000)] = 0  # tokens

    def decide(self, moment: Moment) -> Decision:
        pages = [page for page in moment.pages if moment.call - page.born > self.keep]
        if moment.context <= self.trigger or sum(page.tokens for page in pages) < self.least_gain:
            return Decision()
        return Decision(pages, reason="threshold")
