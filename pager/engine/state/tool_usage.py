"""Which tools this user's conversations were offered, and which they called."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

RECENT = 30  # conversations that make a habit
_ENOUGH = 3  # conversations that were offered a tool, before its record counts
_OFTEN = 0.5  # of them


class Size(NamedTuple):
    """A tool's size, in tokens."""

    whole: int
    sent: int  # what the prompt has of it: nothing while it is deferred, or its stub


class ToolUsage(msgspec.Struct, frozen=True):
    """The tools that one conversation was offered, and those that it called."""

    conversation: str
    started: float
    offered: dict[str, Size] = {}
    called: frozenset[str] = frozenset()


class Habits:
    """How often a user's recent conversations called each tool."""

    def __init__(self, uses: Iterable[ToolUsage]) -> None:
        self._offered, self._called = Counter[str](), Counter[str]()
        for use in uses:
            self._offered.update(use.offered.keys())
            self._called.update(use.called & use.offered.keys())

    def share(self, name: str) -> float:
        """The share that called a tool, of the conversations that had it. 0 while there are too few to tell."""
        return self._called[name] / self._offered[name] if self._offered[name] >= _ENOUGH else 0

    def often(self, name: str) -> bool:
        """Whether most conversations call it."""
        return self.share(name) >= _OFTEN

    def never(self, name: str) -> bool:
        """Whether it has been offered often enough to tell, and was never called."""
        return self._offered[name] >= _ENOUGH and not self._called[name]
