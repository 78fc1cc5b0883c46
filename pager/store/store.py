"""The engine's records, in a store.

Only a commit waits for the disk, and for another process hardly at all. Everything else goes to a backlog, which
readers see at once and a thread writes a moment later, when the request has left. A commit writes the backlog too, so
nothing durable depends on what is not. The same thread keeps the store within its limits and the page index up to date.

Where replicas share the store, a record that can't be read is not taken for a missing one. See `doing_without`.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path

import structlog
from msgspec.structs import replace

from pager.core.events import Event
from pager.core.write_behind import WriteBehind
from pager.dialects.known import DIALECTS
from pager.engine.pages.forgotten import NOTHING_FORGOTTEN, Forgotten
from pager.engine.plan.plan import Change
from pager.engine.state.records import (
    Conversation,
    Head,
    Known,
    Latest,
    Noted,
    Record,
    Records,
    StoredMessage,
    Undecided,
    Unreadable,
    Unwritable,
    stored,
)
from pager.engine.state.tool_usage import ToolUsage
from pager.home import unwritable
from pager.home.config import StoreLimits
from pager.home.folder import expanded, private_directory
from pager.home.switch import Off, switched_off
from pager.store import archive, page_index, switches
from pager.store.backlog import Backlog
from pager.store.edited import Edited
from pager.store.failures import StoreBusy, StoreFailure, StoreUndecided
from pager.store.opening import open_for_proxy
from pager.store.storage import OPEN_AND_CLOSE_PATIENCE, PATIENCE, Storage
from pager.store.transaction import Transaction

_DELAY = 0.05  # seconds before the backlog is written, and between two shelves of the page index
_RETRY = 2.0  # before that is tried again, and between an idle proxy's looks at the store
_SHARED_RETRY = 0.2  # the same where other replicas wait for it
_INDEX_EVERY = 10.0  # seconds
_INDEX_AT_END = 0.25  # seconds that closing may spend on the page index

_IS_DOING_WITHOUT = ContextVar("doing without", default=False)

log = structlog.get_logger()


class Store(Records):
    """One user's records. Threads may share it, and processes may share what is behind it."""

    def __init__(
        self, home: Path, limits: StoreLimits | None = None, user: str = "", opened: Storage | None = None
    ) -> None:
        """`opened` is a storage that its owner will close. Without it, the home's is opened."""
        self.storage = (opened or open_for_proxy(home)).for_user(user)
        self._is_owner, self._user = opened is None, user
        self.trouble = ""  # why the last read or write failed, until a write succeeds
        self._home = home
        self._limits = limits = limits or StoreLimits()
        if limits.archive:
            self._limits = replace(limits, archive=str(home / expanded(limits.archive)))
        self._has_noted_archive = False
        self._news: list[str] = []
        self._edited = Edited(home, user)
        self._losses_told = self.storage.losses
        self._backlogs = [Backlog()]  # the last takes what is noted; any before it is being written
        self._noting = threading.Lock()
        self._flushing = threading.Lock()
        self._index_due = math.inf  # when to look for conversations that the page index lacks
        self._unindexed: list[page_index.Shelver] = []
        self._writer = WriteBehind("store", self._work, _DELAY)
        self._writer.wake()

    def failures(self) -> list[str]:
        """What is wrong now, and what has gone wrong since this was last asked."""
        with self._noting:
            failures, self._news = self.storage.news() + self._news, []
            if self._losses_told < self.storage.losses:
                self._losses_told = self.storage.losses
                failures.append("the store was deleted, so pages are being rebuilt from the agent's history")
        return [*failures, self.trouble] if self.trouble else failures

    def look(self) -> Off:
        """What is switched off. It also notices if the store has been deleted, or something erased from it."""
        stored = self._read(
            lambda transaction: switches.switched_off(transaction, self._user), self.storage.for_user("")
        )
        return Off(switched_off(self._home) | (stored or Off()))

    @contextmanager
    def doing_without(self) -> Iterator[None]:
        """For this thread, give what can't be read as missing even in a shared store. The backlog has the rest."""
        token = _IS_DOING_WITHOUT.set(True)
        try:
            yield
        finally:
            _IS_DOING_WITHOUT.reset(token)

    def heads(self, keys: Sequence[bytes]) -> Mapping[bytes, Head]:
        with self._noting:
            noted = {key: backlog.heads[key] for backlog in self._backlogs for key in keys if key in backlog.heads}
        heads = self._read(lambda transaction: transaction.heads(keys)) or {}
        return heads | {key: head for key, head in noted.items() if key not in heads or heads[key].yields_to(head)}

    def latest(self, lane: bytes) -> Latest | None:
        noted = self._noted(lambda backlog: backlog.lanes.get(lane))
        return noted or self._read(lambda transaction: transaction.latest(lane))

    def noted(self, conversation: str, upstream: bytes, lane: bytes = b"") -> Known:
        """As much of `known` as has not been written yet."""
        return Known(
            self._noted(lambda backlog: backlog.conversations.get(conversation)),
            self._noted(lambda backlog: backlog.upstreams.get(upstream)),
            self._noted(lambda backlog: backlog.lanes.get(lane)),
        )

    def known(self, conversation: str, upstream: bytes, lane: bytes = b"") -> Known:
        noted = self.noted(conversation, upstream, lane)
        written = self._read(lambda transaction: transaction.known(conversation, upstream, lane)) or noted
        return Known(
            noted.conversation or written.conversation,
            noted.upstream or written.upstream,
            noted.latest or written.latest,
            written.pinned,
        )

    def changes(self, conversation: str) -> Mapping[bytes, Change]:
        with self._noting:
            tips = [tip for each in self._backlogs for (name, _), tip in each.plans.items() if name == conversation]
        noted = {plan: change for tip in tips for plan, change in tip.changes.items()}
        # What is written outranks what is noted, since `forget` may have erased some of it.
        return noted | (self._read(lambda transaction: transaction.changes(conversation)) or {})

    def recent(self, most: int) -> list[Conversation]:
        with self._noting:
            noted = {name: each for backlog in self._backlogs for name, each in backlog.conversations.items()}
        written = self._read(lambda transaction: transaction.recent(most)) or ()
        conversations = {each.id: each for each in written} | noted
        return sorted(conversations.values(), key=lambda conversation: conversation.started)[-most:]

    def history(self, conversation: str, head: bytes) -> list[StoredMessage]:
        if noted := self._noted(lambda backlog: backlog.history(conversation, head)):
            return [stored(link.message) for link in noted]
        history = self._read(lambda transaction: transaction.history(conversation, head))
        if history is None and self.storage.is_shared:  # the model would be told for good that a page is gone
            raise Unreadable(self.trouble)
        return history or []

    def tool_usage(self, conversation: str) -> ToolUsage | None:
        noted = self._noted(lambda backlog: backlog.usages.get(conversation))
        return noted or self._read(lambda transaction: transaction.tool_usage(conversation))

    def tool_usages(self, most: int) -> list[ToolUsage]:
        with self._noting:
            noted = {name: usage for backlog in self._backlogs for name, usage in backlog.usages.items()}
        written = self._read(lambda transaction: transaction.tool_usages(most)) or ()
        usages = {usage.conversation: usage for usage in written} | noted
        return sorted(usages.values(), key=lambda usage: usage.started)[-most:]

    def forgotten(self, conversation: str) -> Forgotten:
        return self._read(lambda transaction: transaction.forgotten(conversation)) or NOTHING_FORGOTTEN

    def was_edited(self, first_head: bytes) -> bool:
        if self.storage.is_shared and self._read(lambda transaction: transaction.was_edited(first_head)):
            return True
        return first_head in self._edited

    def commit(self, record: Record) -> Head:
        durable = Backlog()
        durable.add(record)
        if record.plan.edits:
            self._edited.add(record.history[0].head)

        def write(transaction: Transaction) -> Head:
            durable.write(transaction, time.time())
            if record.plan.edits and self.storage.is_shared:
                transaction.set_edited(record.history[0].head)
            return transaction.heads(record.keys[:1])[record.keys[0]]

        return self._flush(write, durable=True)

    def publish(self) -> None:
        """Write the backlog now, if other replicas may need it for the next request. Failing that, it waits."""
        if self.storage.is_shared and self._backlogs[-1]:
            with suppress(Unwritable):
                self._flush(_nothing)

    def note(self, record: Noted | Event) -> None:
        with self._noting:
            self._backlogs[-1].add(record)
        self._writer.wake()

    def close(self) -> None:
        """Write what is left, and close the storage if this opened it."""
        self._writer.close()
        with suppress(Unwritable, StoreFailure):
            if self._backlogs[-1]:
                self._flush(_nothing, patience=OPEN_AND_CLOSE_PATIENCE)
            if self._index_due < math.inf:
                self._unindexed = self._shelvers()
            until = time.monotonic() + _INDEX_AT_END
            while self._unindexed and time.monotonic() < until:
                self._index(until)
        if self._is_owner:
            self.storage.close()

    def _noted[T](self, find: Callable[[Backlog], T | None]) -> T | None:
        with self._noting:
            return next(filter(None, map(find, reversed(self._backlogs))), None)

    def _read[T](self, work: Callable[[Transaction], T], part: Storage | None = None) -> T | None:
        try:
            return (part or self.storage).look_up(work)
        except StoreFailure as error:
            self.trouble = f"the store can't be read ({error.reason})"
            if self.storage.is_shared and not _IS_DOING_WITHOUT.get():
                raise Unreadable(self.trouble) from error
            return None

    def _flush[T](self, then: Callable[[Transaction], T], *, durable: bool = False, patience: float = PATIENCE) -> T:
        """Write the backlog, and whatever `then` writes, in one transaction."""

        def write(transaction: Transaction) -> T:
            backlog.write(transaction, time.time())
            return then(transaction)

        with self._flushing:
            with self._noting:
                backlog = self._backlogs[0]
                self._backlogs.append(Backlog())
            written = False
            try:
                result = self.storage.write(write, durable=durable, patience=patience)
                written, self.trouble = True, ""
                self._index_due = min(self._index_due, time.monotonic() + _INDEX_EVERY)
                return result
            except StoreFailure as error:
                trouble = f"the store can't be written ({error.reason})"
                if durable or not isinstance(error, StoreBusy):  # for the backlog, a busy store is only a delay
                    self.trouble = trouble
                if not isinstance(error, StoreBusy) and not self.storage.is_shared:
                    unwritable.note(self._home, error.reason)
                if durable and isinstance(error, StoreUndecided) and not _IS_DOING_WITHOUT.get():
                    raise Undecided(trouble) from error
                raise Unwritable(trouble) from error
            finally:
                with self._noting:
                    if written:
                        del self._backlogs[0]
                    else:
                        backlog.absorb(self._backlogs.pop())

    def _work(self) -> float | None:
        try:
            if has_backlog := bool(self._backlogs[-1]):
                self._flush(_nothing)
            if has_backlog or self.storage.is_shared:  # whose backlog `publish` may have written
                self._expire()
            else:
                self.storage.rest()
            if time.monotonic() >= self._index_due:
                self._index_due, self._unindexed = math.inf, self._shelvers()
            if self._unindexed:
                self._index()
        except (Unwritable, StoreFailure):
            self._writer.rest(_SHARED_RETRY if self.storage.is_shared else _RETRY)
            return _DELAY
        if self._unindexed:
            return _DELAY
        is_idle = self._user and self._index_due == math.inf  # the home's own user lets the storage rest for all
        return None if is_idle else _RETRY

    def _expire(self) -> None:
        if self._limits.archive and not self._has_noted_archive:
            with suppress(OSError):  # `forget` tells of one that it can't find
                private_directory(Path(self._limits.archive))
            note = partial(archive.note_folder, archive=Path(self._limits.archive))
            self.storage.for_user("").write(note, durable=True, patience=PATIENCE)
            self._has_noted_archive = True
        try:
            self.storage.expire(self._limits)
        except archive.Unarchived as error:
            with self._noting:
                self._news.append(error.reason)

    def _shelvers(self) -> list[page_index.Shelver]:
        return [page_index.Shelver(conversation, DIALECTS) for conversation in self.storage.read(page_index.behind)]

    def _index(self, until: float = 0.0) -> None:
        """It never waits for another process: the index can be made later, and requests can't."""
        try:
            is_done = self._unindexed[0].advance(self.storage, patience=0, until=until)
        except StoreBusy:
            return
        except StoreFailure:
            raise
        except Exception:  # this thread must go on writing, and a search does without the index
            log.exception("a conversation could not be indexed")
            is_done = True
        if is_done:
            del self._unindexed[0]


def _nothing(transaction: Transaction) -> None:
    pass
