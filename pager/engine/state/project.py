"""What the engine may ask about a project's other conversations."""

from collections.abc import Callable
from typing import Protocol

from pager.engine.pages.recall import Recalled
from pager.engine.state.records import Conversation


class Memory(Protocol):
    """The project memory, as the engine sees it."""

    @property
    def recalls(self) -> bool:
        """Whether the user has project recall."""

    def learnt(self, conversation: Conversation, now: float) -> Callable[[str], float] | None:
        """A function that gives `Page.learnt` for a file. None if nothing has been learnt."""

    def recall(self, conversation: Conversation, page: str, query: str, offset: int, limit: int) -> Recalled:
        """The answer to a recall in the project's other conversations."""
