"""Which tools this user's conversations were offered, and which they called."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

RECENT = 30  # conversations that make a habit
_ENOUGH = 3  # conversations that were offered a tool, before its record counts
_OFTEN = 0.5  # of them


class Size(NamedTuple):
    """In tokens."""

    whole: int
    sent: int  # what the prompt holds of it: nothing while it is deferred, or its stub


class ToolUsage(msgspec.Struct, frozen=True):
    conversation: str
    started: float
    offered: dict[str, Size] = {}
    called: frozenset[str] = frozenset()


class Habits:
    def __init__(self, uses: Iterable[ToolUsage]) -> None:
        self._offered, self._called = Counter[str](), Counter[str]()
        for use in uses:
            self._offered.update(use.offered.keys())
            self._called.update(use.called & use.offered.keys())

    def share(self, name: str) -> float:
        """Of the conversations that were offered it, those that called it. 0 while there are too few to tell."""
        return self._called[name] / self._offered[name] if self._offered[name] >= _ENOUGH else 0

    def often(self, name: str) -> bool:
        return self.share(name) >= _OFTEN

    def never(self, name: str) -> bool:
        return self._offered[name] >= _ENOUGH and not self._called[name]
