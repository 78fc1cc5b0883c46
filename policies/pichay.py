from dataclasses import dataclass
from typing import Annotated, ClassVar

from policies.interface import Decision, Moment, Page
from policies.parameters import Count, Search


@dataclass(frozen=True)
class Pichay:
    """The policy of "The Missing Memory Hierarchy": a result leaves by age and size, unless it is an error.

    A file that was read again after it left is pinned until it changes.
    """

    replay_only: ClassVar[bool] = True

    age: Annotated[Count, Search(1, 100)] = 4  # user messages since; every call adds one
    least_size: Annotated[Count, Search(100, 20_000)] = 500  # characters

    def decide(self, moment: Moment) -> Decision:
        old = [page for page in moment.pages if moment.call - page.born > self.age]
        return Decision([page for page in old if self._may_leave(page)], reason="age")

    def _may_leave(self, page: Page) -> bool:
        pinned = page.action in ("read", "recall") and page.target and page.faulted and not page.superseded
        return page.size >= self.least_size and not page.error and not pinned
