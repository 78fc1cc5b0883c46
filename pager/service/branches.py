"""The branches of a proxy's running conversations. They only save work, so any can be dropped at any time."""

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
MAX_BRANCHES = 64
_KEPT = 2  # however large they are: a conversation and its subagent


@dataclass(slots=True)
class Cached:
    """What is kept of one caller's last request."""

    branch: Branch
    request: Request | None = None
    size: int = 0
    step: Step | None = None  # the last, and how often the store had been deleted by then
    losses: int = 0
    epoch: int = 0  # of the store, when the branch was last used

    def catch_up(self, store: Store, dialect: Dialect) -> None:
        """Allow for what has happened to the store meanwhile.

        One that was deleted gets back the plan that we remember: to lose it would undo our edits. One from which
        something was erased is asked for the plan again, because `forget` may have ended it.
        """
        step, storage = self.step, store.storage
        store.look()
        if step and self.losses < storage.losses and not store.heads(step.record.keys[:1]):
            store.note(step.conversation)
            store.note(step.record)
        if self.epoch != storage.epoch:
            self.branch = Branch(dialect)
        self.losses, self.epoch = storage.losses, storage.epoch


class Branches:
    """The callers that were served last, as many as fit."""

    def __init__(self) -> None:
        self._idle: OrderedDict[Hashable, Cached] = OrderedDict()
        self._lock = threading.Lock()

    @contextmanager
    def using(self, key: Hashable, dialect: Dialect) -> Iterator[Cached]:
        """Lend what is kept for a caller. Nobody waits: meanwhile, another request of that caller gets a new branch."""
        with self._lock:
            cached = self._idle.pop(key, None) or Cached(Branch(dialect))
        try:
            yield cached
        finally:
            with self._lock:
                if cached.request and (key not in self._idle or self._idle[key].size <= cached.size):
                    self._idle[key] = cached
                self._trim()

    def _trim(self) -> None:
        size = sum([cached.size for cached in self._idle.values()])
        while len(self._idle) > MAX_BRANCHES or (size > MAX_BYTES and len(self._idle) > _KEPT):
            size -= self._idle.popitem(last=False)[1].size
