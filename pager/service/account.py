"""What a proxy keeps for each of its users. Nothing in it is ever used for another."""

from dataclasses import dataclass

from pager.core.models import Models
from pager.dialects.base import Dialect
from pager.dialects.known import Dialects
from pager.engine.engine import Engine
from pager.memory.project import ProjectMemory
from pager.service.capture.writer import Capture
from pager.service.presumptions import Presumptions
from pager.store.store import Store


@dataclass(frozen=True)
class Account:
    """One user's records, and the engines that work on them. A proxy without users has one, with no name."""

    store: Store
    memory: ProjectMemory
    dialects: Dialects
    models: dict[Dialect, Models]  # with the aliases that this user's responses have taught
    engines: dict[Dialect, Engine]
    presumptions: Presumptions
    capture: Capture | None

    def close(self) -> None:
        """Write all that is still waiting."""
        self.memory.close()
        self.store.close()
        if self.capture:
            self.capture.close()
