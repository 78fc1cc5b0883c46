"""What a token of a memory file costs in a month. It is in every request of every conversation that loads it."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from pager.core.models import Models
from pager.core.projects import project_folder
from pager.reports.tools import monthly_rents
from pager.store.transaction import Transaction

USUAL_MODEL, USUAL_CONVERSATIONS, USUAL_CALLS = "claude-opus-5-6", 60, 50


class Rents:
    def __init__(self, models: Models, transaction: Transaction | None = None) -> None:
        prices = models[USUAL_MODEL].prices
        self._usual = USUAL_CONVERSATIONS * (prices.write_1h + (USUAL_CALLS - 1) * prices.read) / 1e6
        self.projects: Mapping[str, float] = _by_project(transaction, models) if transaction else {}

    def of(self, scope: Path | None) -> tuple[float, bool]:
        """Dollars, and whether they were measured."""
        folder = Path(project_folder(str(scope)))
        rent = sum(
            [rent for project, rent in self.projects.items() if not scope or Path(project).is_relative_to(folder)]
        )
        return (rent, True) if rent else (self._usual, False)


def _by_project(transaction: Transaction, models: Models) -> dict[str, float]:
    rents = monthly_rents(transaction.events(), models).by_conversation
    projects: defaultdict[str, float] = defaultdict(float)
    for conversation in transaction.conversations():
        projects[conversation.project] += rents.get(conversation.id, 0) * conversation.scale
    return projects
