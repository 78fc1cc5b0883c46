"""What the engine may ask about a project's other conversations."""

from collections.abc import Callable
from typing import Protocol

from pager.engine.pages.recall import Recalled
from pager.engine.state.records import Conversation


class Memory(Protocol):
    recalls: bool  # the user has turned project recall on

    def learnt(self, conversation: Conversation, now: float) -> Callable[[str], float] | None:
        """`Page.learnt` for each file. None if nothing has been learnt."""

    def recall(self, conversation: Conversation, page: str, query: str, offset: int, limit: int) -> Recalled: ...
