"""A request as a prompt cache sees it: a row of prefixes, some of them marked."""

from bisect import bisect_left
from dataclasses import dataclass
from hashlib import sha256
from typing import Literal

Lifetime = Literal["5m", "1h"]


@dataclass(frozen=True, slots=True)
class Marker:
    """A `cache_control` breakpoint."""

    end: int  # the number of blocks in the prefix that it marks
    lifetime: Lifetime
    is_global: bool = False  # it is on a system block, and has `scope: "global"`


class Prefixes:
    """Every prefix of one prompt. Each list is indexed by the number of blocks in the prefix, from 0."""

    def __init__(self, scope: bytes) -> None:
        """Prompts of different scopes, such as two models, have no prefix in common."""
        self.keys = [sha256(scope).digest()]
        self.tokens = [0]
        self._positions = [0]
        self._run: str | None = None

    @property
    def end(self) -> int:
        return len(self.keys) - 1

    def add(self, content: bytes, tokens: int, run: str | None = None) -> None:
        """Add a block. Neighbours with the same `run` count as one position."""
        position = self._positions[-1]
        if run is None or run != self._run:
            position += 1
        self._run = run
        self._positions.append(position)
        self.keys.append(sha256(self.keys[-1] + content).digest())
        self.tokens.append(self.tokens[-1] + tokens)

    def within_reach(self, end: int, positions: int) -> range:
        """The prefixes that end in the last `positions` positions up to `end`, longest first."""
        earliest = max(self._positions[end] - positions + 1, 1)
        return range(end, bisect_left(self._positions, earliest) - 1, -1)
