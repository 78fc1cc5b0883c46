"""The branches of a proxy's running conversations. They only save work, so any can be dropped at any time."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from pager.core.history import Request
from pager.dialects.base import Dialect
from pager.engine.accounts.step import Step
from pager.engine.state.branch import Branch
from pager.engine.state.records import Known
from pager.store.store import Store

_KEPT = 2  # however large they are: a conversation and its subagent
_ONE_USERS_SHARE = 0.25  # past which a user's new branches push out their own, and not the others'


class Room(NamedTuple):
    """How much is kept."""

    bytes: int  # of the requests remembered; each takes about five times its size
    branches: int


FOR_ONE_PERSON, FOR_A_TEAM = Room(12 << 20, 64), Room(32 << 20, 256)


class Key(NamedTuple):
    """Whose branch it is."""

    user: str
    session: str
    agent: str
    dialect: str


@dataclass(slots=True)
class Last:
    """A caller's last step, and what its response has taught since."""

    step: Step
    settled: Known | None = None
    was_answered: bool = False

    def note_again(self, store: Store) -> None:
        """Give the store all of it, for when it can't give it to us."""
        conversation, upstream, *_ = self.settled or (None, None)
        store.note(conversation or self.step.conversation)
        store.note(upstream or self.step.upstream)
        store.note(self.step.record)


@dataclass(slots=True)
class Cached:
    """What is kept of one caller's last request."""

    branch: Branch
    request: Request | None = None
    size: int = 0
    last: Last | None = None
    losses: int = 0  # how often the store had been deleted by then
    epoch: int = 0  # of the store, when the branch was last used

    def catch_up(self, store: Store, dialect: Dialect) -> None:
        """Allow for what had happened to the store when it was last read.

        One that was deleted gets back the plan that we remember: to lose it would undo our edits. One from which
        something was erased is asked for the plan again, because `forget` may have ended it.
        """
        last, storage = self.last, store.storage
        if last and self.losses < storage.losses and not store.heads(last.step.record.keys[:1]):
            last.note_again(store)
        if self.epoch != storage.epoch:
            self.branch = Branch(dialect)
        self.losses, self.epoch = storage.losses, storage.epoch


class Branches:
    """The callers that were served last, as many as fit."""

    def __init__(self) -> None:
        self._idle: OrderedDict[Key, Cached] = OrderedDict()
        self._lock = threading.Lock()

    @contextmanager
    def using(self, key: Key, dialect: Dialect) -> Iterator[Cached]:
        """Lend what is kept for a caller. Nobody waits: meanwhile, another request of that caller gets a new branch."""
        with self._lock:
            cached = self._idle.pop(key, None) or Cached(Branch(dialect))
        try:
            yield cached
        finally:
            with self._lock:
                if cached.request and (key not in self._idle or self._idle[key].size <= cached.size):
                    self._idle[key] = cached
                self._trim(key.user)

    def _trim(self, user: str) -> None:
        room = FOR_A_TEAM if user else FOR_ONE_PERSON
        while self._is_over(everyones := list(self._idle), room, 1):
            own = [key for key in everyones if key.user == user]
            del self._idle[own[0] if self._is_over(own, room, _ONE_USERS_SHARE) else everyones[0]]

    def _is_over(self, keys: list[Key], room: Room, share: float) -> bool:
        size = sum([self._idle[key].size for key in keys])
        return len(keys) > share * room.branches or (size > share * room.bytes and len(keys) > _KEPT)
