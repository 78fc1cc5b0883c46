"""The engine's records, on disk.

Only a commit waits for the disk. Everything else goes to a backlog, which readers see at once and a thread writes a
moment later, when the request has left. A commit writes the backlog too, so nothing durable depends on what is not.
"""

import threading
import time
from collections.abc import Callable
from pathlib import Path

import lmdb

from pager.engine.memory import stored
from pager.engine.plan import Change
from pager.engine.records import Conversation, Head, Latest, Record, StoredMessage, Unwritable
from pager.errors import UserError
from pager.events import Event
from pager.store.backlog import Backlog
from pager.store.database import Database
from pager.store.expiry import DAY, expire, tick
from pager.store.tables import Tables

KEEP_DAYS = 90
_DELAY = 0.05  # seconds before the backlog is written
_RETRY = 2.0  # and before that is tried again
_FAILURES = (lmdb.Error, OSError, UserError)


class Store:
    """Threads may share it, and processes may share its folder."""

    def __init__(self, home: Path, *, keep_days: float = KEEP_DAYS) -> None:
        self.database = Database(home / "store")
        self.trouble = ""  # why the last read or write failed, until a write succeeds
        self._keep_days = keep_days
        self._backlogs = [Backlog()]  # the last takes what is noted; any before it is being written
        self._noting = threading.Lock()
        self._flushing = threading.Lock()
        self._noted, self._closed = threading.Event(), threading.Event()
        try:
            self.database.read(lambda _: None)
        except (lmdb.Error, OSError) as error:
            remedy = "Move it away, or use another --home"
            raise UserError(f"Can't open the store in {self.database.folder}: {_reason(error)}. {remedy}.") from error
        self._writer = threading.Thread(target=self._write_behind, name="store", daemon=True)
        self._writer.start()

    def head(self, key: bytes) -> Head | None:
        noted = self._noted_value(lambda backlog: backlog.heads.get(key))
        written = self._read(lambda tables: tables.head(key))
        return noted if noted and (not written or written.yields_to(noted)) else written

    def latest(self, lane: bytes) -> Latest | None:
        return self._noted_value(lambda backlog: backlog.lanes.get(lane)) or self._read(lambda t: t.latest(lane))

    def conversation(self, conversation: str) -> Conversation | None:
        noted = self._noted_value(lambda backlog: backlog.conversations.get(conversation))
        return noted or self._read(lambda tables: tables.conversation(conversation))

    def change(self, conversation: str, plan: bytes) -> Change | None:
        def among(backlog: Backlog) -> Change | None:
            return next((tip.changes[plan] for tip in backlog.plans.values() if plan in tip.changes), None)

        return self._noted_value(among) or self._read(lambda tables: tables.change(conversation, plan))

    def history(self, conversation: str, head: bytes) -> list[StoredMessage]:
        if noted := self._noted_value(lambda backlog: backlog.histories.get((conversation, head))):
            return [stored(link.message) for link in noted]
        return self._read(lambda tables: tables.history(conversation, head)) or []

    def commit(self, record: Record) -> Head:
        extra = Backlog()
        extra.add(record)
        self._flush(extra)
        return self.head(record.keys[0]) or record.head

    def note(self, record: Record | Conversation | Event) -> None:
        with self._noting:
            self._backlogs[-1].add(record)
        self._noted.set()

    def close(self) -> None:
        self._closed.set()
        self._noted.set()
        self._writer.join()
        self.database.close()

    def _noted_value[T](self, find: Callable[[Backlog], T | None]) -> T | None:
        with self._noting:
            return next(filter(None, map(find, reversed(self._backlogs))), None)

    def _read[T](self, work: Callable[[Tables], T]) -> T | None:
        try:
            return self.database.read(work)
        except _FAILURES as error:
            self.trouble = f"the store can't be read ({_reason(error)})"
            return None

    def _flush(self, durable: Backlog | None = None) -> None:
        def write(tables: Tables) -> None:
            clock = tick(tables, time.time())
            backlog.write(tables, clock)
            if durable:
                durable.write(tables, clock)

        with self._flushing:
            with self._noting:
                backlog = self._backlogs[0]
                self._backlogs.append(Backlog())
            written = False
            try:
                self.database.write(write, sync=bool(durable))
                written, self.trouble = True, ""
            except _FAILURES as error:
                self.trouble = f"the store can't be written ({_reason(error)})"
                raise Unwritable(self.trouble) from error
            finally:
                with self._noting:
                    if written:
                        del self._backlogs[0]
                    else:
                        backlog.absorb(self._backlogs.pop())

    def _write_behind(self) -> None:
        expired = -float(DAY)
        while True:
            self._noted.wait()
            closing = self._closed.wait(_DELAY)
            self._noted.clear()
            try:
                if self._backlogs[-1]:
                    self._flush()
                if not closing and not 0 <= time.time() - expired < DAY:
                    expired = time.time()
                    self.database.write(lambda tables: expire(tables, time.time(), self._keep_days))
            except (Unwritable, *_FAILURES):
                self._closed.wait(_RETRY)
                self._noted.set()
            if closing:
                return
            if self._closed.is_set():
                self._noted.set()


def _reason(error: Exception) -> str:
    return str(error.strerror if isinstance(error, OSError) else error).rpartition(": ")[2]
