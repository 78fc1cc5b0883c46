"""The proxy's memory of its running conversations. It only saves work, so it can be dropped at any time."""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pager.core.history import Request
from pager.dialects.base import Dialect
from pager.engine.accounts.step import Step
from pager.engine.state.branch import Branch
from pager.store.store import Store

MAX_BYTES = 12 << 20  # of the requests remembered; each takes about five times its size
MAX_LANES = 64
_KEPT = 2  # however large they are: a conversation and its subagent


@dataclass(slots=True)
class Lane:
    branch: Branch
    request: Request | None = None
    size: int = 0
    step: Step | None = None  # the last, and how often the store had been deleted by then
    losses: int = 0
    generation: int = 0  # of the store's file, when the branch was last used

    def catch_up(self, store: Store, dialect: Dialect) -> None:
        """A store that was deleted gets back the plan that we remember: to lose it would undo our edits.

        One that was rewritten is asked for the plan again, because `forget` may have ended it.
        """
        step = self.step
        is_missing = step and not store.head(step.record.keys[0])  # a read is what notices a deletion
        if step and is_missing and self.losses < store.database.losses:
            store.note(step.conversation)
            store.note(step.record)
        if self.generation != store.database.number:
            self.branch = Branch(dialect)
        self.losses, self.generation = store.database.losses, store.database.number


class Lanes:
    def __init__(self) -> None:
        self._idle: OrderedDict[Hashable, Lane] = OrderedDict()
        self._lock = threading.Lock()

    @contextmanager
    def using(self, key: Hashable, dialect: Dialect) -> Iterator[Lane]:
        """Nobody waits for a lane: while it is in use, another request of the same caller gets a new one."""
        with self._lock:
            lane = self._idle.pop(key, None) or Lane(Branch(dialect))
        try:
            yield lane
        finally:
            with self._lock:
                if lane.request and (key not in self._idle or self._idle[key].size <= lane.size):
                    self._idle[key] = lane
                self._trim()

    def _trim(self) -> None:
        size = sum([lane.size for lane in self._idle.values()])
        while len(self._idle) > MAX_LANES or (size > MAX_BYTES and len(self._idle) > _KEPT):
            size -= self._idle.popitem(last=False)[1].size
