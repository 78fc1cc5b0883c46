"""The engine's records, in a store.

Only a commit waits for the disk, and for another process hardly at all. Everything else goes to a backlog, which
readers see at once and a thread writes a moment later, when the request has left. A commit writes the backlog too, so
nothing durable depends on what is not. The same thread keeps the store within its limits and the page index up to date.
"""

import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import structlog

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
    Unwritable,
    stored,
)
from pager.engine.state.tool_usage import ToolUsage
from pager.home import unwritable
from pager.home.config import StoreLimits
from pager.store import page_index
from pager.store.backlog import Backlog
from pager.store.edited import Edited
from pager.store.failures import StoreBusy, StoreFailure, StoreTooNew
from pager.store.opening import open_storage
from pager.store.storage import OPEN_AND_CLOSE_PATIENCE, PATIENCE
from pager.store.transaction import Transaction

_DELAY = 0.05  # seconds before the backlog is written, and between two shelves of the page index
_RETRY = 2.0  # before that is tried again, and between an idle proxy's looks at the store
_INDEX_EVERY = 10.0  # seconds
_INDEX_AT_END = 0.25  # seconds that closing may spend on the page index

log = structlog.get_logger()


class Store(Records):
    """One user's records. Threads may share it, and processes may share what is behind it."""

    def __init__(self, home: Path, limits: StoreLimits | None = None, user: str = "") -> None:
        self.storage = open_storage(home, mends=True).for_user(user)
        self.trouble = ""  # why the last read or write failed, until a write succeeds
        self._home = home
        self._limits = limits or StoreLimits()
        self._edited = Edited(home, user)
        self._losses_told = 0
        self._backlogs = [Backlog()]  # the last takes what is noted; any before it is being written
        self._noting = threading.Lock()
        self._flushing = threading.Lock()
        self._index_due = math.inf  # when to look for conversations that the page index lacks
        self._unindexed: list[page_index.Shelver] = []
        try:
            self.storage.read(lambda transaction: transaction.latest(b""))
        except StoreTooNew:
            raise
        except StoreFailure as error:
            where, remedy = self.storage.location, "Mend that, or use another --home"
            raise StoreFailure(f"Can't open the store in {where}: {error.reason}. {remedy}.", error.reason) from error
        self._writer = WriteBehind("store", self._work, _DELAY)
        self._writer.wake()

    def failures(self) -> list[str]:
        """What is wrong now, and what has gone wrong since this was last asked."""
        failures = self.storage.news()
        with self._noting:
            if self._losses_told < self.storage.losses:
                self._losses_told = self.storage.losses
                failures.append("the store was deleted, so pages are being rebuilt from the agent's history")
        return [*failures, self.trouble] if self.trouble else failures

    def look(self) -> None:
        """Notice if the store has been deleted, or something erased from it, as any read would."""
        self._read(lambda _: None)

    def heads(self, keys: Sequence[bytes]) -> Mapping[bytes, Head]:
        with self._noting:
            noted = {key: backlog.heads[key] for backlog in self._backlogs for key in keys if key in backlog.heads}
        heads = self._read(lambda transaction: transaction.heads(keys)) or {}
        return heads | {key: head for key, head in noted.items() if key not in heads or heads[key].yields_to(head)}

    def latest(self, lane: bytes) -> Latest | None:
        noted = self._noted(lambda backlog: backlog.lanes.get(lane))
        return noted or self._read(lambda transaction: transaction.latest(lane))

    def known(self, conversation: str, upstream: bytes, lane: bytes = b"") -> Known:
        noted = Known(
            self._noted(lambda backlog: backlog.conversations.get(conversation)),
            self._noted(lambda backlog: backlog.upstreams.get(upstream)),
            self._noted(lambda backlog: backlog.lanes.get(lane)),
        )

        def read(transaction: Transaction) -> Known:
            return Known(
                noted.conversation or transaction.conversation(conversation),
                noted.upstream or transaction.upstream(upstream),
                noted.latest or transaction.latest(lane),
                transaction.pinned(conversation),
            )

        return self._read(read) or noted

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
        return self._read(lambda transaction: transaction.history(conversation, head)) or []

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
        return first_head in self._edited

    def commit(self, record: Record) -> Head:
        if record.plan.edits:
            self._edited.add(record.history[0].head)
        durable = Backlog()
        durable.add(record)
        self._flush(durable)
        return self.heads(record.keys).get(record.keys[0], record.head)

    def note(self, record: Noted | Event) -> None:
        with self._noting:
            self._backlogs[-1].add(record)
        self._writer.wake()

    def close(self) -> None:
        """Write what is left, and close the storage."""
        self._writer.close()
        with suppress(Unwritable, StoreFailure):
            if self._backlogs[-1]:
                self._flush(patience=OPEN_AND_CLOSE_PATIENCE)
            if self._index_due < math.inf:
                self._unindexed = self._shelvers()
            until = time.monotonic() + _INDEX_AT_END
            while self._unindexed and time.monotonic() < until:
                self._index(until)
        self.storage.close()

    def _noted[T](self, find: Callable[[Backlog], T | None]) -> T | None:
        with self._noting:
            return next(filter(None, map(find, reversed(self._backlogs))), None)

    def _read[T](self, work: Callable[[Transaction], T]) -> T | None:
        try:
            return self.storage.read(work)
        except StoreFailure as error:
            self.trouble = f"the store can't be read ({error.reason})"
            return None

    def _flush(self, durable: Backlog | None = None, patience: float = PATIENCE) -> None:
        def write(transaction: Transaction) -> None:
            backlog.write(transaction, time.time())
            if durable:
                durable.write(transaction, time.time())

        with self._flushing:
            with self._noting:
                backlog = self._backlogs[0]
                self._backlogs.append(Backlog())
            written = False
            try:
                self.storage.write(write, durable=bool(durable), patience=patience)
                written, self.trouble = True, ""
                self._index_due = min(self._index_due, time.monotonic() + _INDEX_EVERY)
            except StoreFailure as error:
                trouble = f"the store can't be written ({error.reason})"
                if not isinstance(error, StoreBusy):
                    unwritable.note(self._home, error.reason)
                    self.trouble = trouble
                elif durable:  # for the backlog, a busy store is only a delay
                    self.trouble = trouble
                raise Unwritable(trouble) from error
            finally:
                with self._noting:
                    if written:
                        del self._backlogs[0]
                    else:
                        backlog.absorb(self._backlogs.pop())

    def _work(self) -> float:
        try:
            if self._backlogs[-1]:
                self._flush()
                self.storage.expire(self._limits)
            else:
                self.storage.rest()
            if time.monotonic() >= self._index_due:
                self._index_due, self._unindexed = math.inf, self._shelvers()
            if self._unindexed:
                self._index()
        except (Unwritable, StoreFailure):
            self._writer.rest(_RETRY)
        return _DELAY if self._unindexed else _RETRY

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
