"""The engine's records, on disk.

Only a commit waits for the disk. Everything else goes to a backlog, which readers see at once and a thread writes a
moment later, when the request has left. A commit writes the backlog too, so nothing durable depends on what is not.
Damage is salvaged by whichever thread meets it.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pager.core.errors import UserError
from pager.core.events import Event
from pager.engine.plan.plan import Change
from pager.engine.state.records import Conversation, Head, Latest, Noted, Record, StoredMessage, Unwritable, stored
from pager.engine.state.tool_usage import ToolUsage
from pager.engine.state.upstreams import Upstream
from pager.home.config import StoreLimits
from pager.store.backlog import Backlog
from pager.store.lmdb.database import DAMAGE, FAILURES, Database, reason
from pager.store.lmdb.expiry import Upkeep, tick
from pager.store.lmdb.folder import store_path
from pager.store.lmdb.salvage import salvage
from pager.store.tables import Tables

_DELAY = 0.05  # seconds before the backlog is written
_RETRY = 2.0  # before that is tried again, and between an idle proxy's looks at the folder
_SALVAGE_PAUSE = 10.0  # after a salvage that failed


class Store:
    """Threads may share it, and processes may share its folder."""

    def __init__(self, home: Path, limits: StoreLimits | None = None) -> None:
        self.database = Database(store_path(home))
        self.trouble = ""  # why the last read or write failed, until a write succeeds
        self._news: list[str] = []
        self._losses_told = 0
        self._next_salvage = 0.0
        self._upkeep = Upkeep(self.database, limits or StoreLimits())
        self._backlogs = [Backlog()]  # the last takes what is noted; any before it is being written
        self._noting = threading.Lock()
        self._flushing = threading.Lock()
        self._noted, self._closed = threading.Event(), threading.Event()
        try:
            self._mending(lambda: self.database.read(lambda tables: tables.has("meta", b"clock")))
        except UserError:
            raise
        except FAILURES as error:
            where, remedy = self.database.folder.path, "Mend that, or use another --home"
            raise UserError(f"Can't open the store in {where}: {reason(error)}. {remedy}.") from error
        self._writer = threading.Thread(target=self._write_behind, name="store", daemon=True)
        self._writer.start()

    def failures(self) -> list[str]:
        """What is wrong now, and what has gone wrong since this was last asked."""
        with self._noting:
            news, self._news = self._news, []
            if self._losses_told < self.database.losses:
                self._losses_told = self.database.losses
                news.append("the store was deleted, so pages are being rebuilt from the agent's history")
        return news + [self.trouble] * bool(self.trouble)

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

    def upstream(self, key: bytes) -> Upstream | None:
        noted = self._noted_value(lambda backlog: backlog.upstreams.get(key))
        return noted or self._read(lambda tables: tables.get("upstreams", key, Upstream))

    def tool_use(self, conversation: str) -> ToolUsage | None:
        noted = self._noted_value(lambda backlog: backlog.uses.get(conversation))
        return noted or self._read(lambda tables: tables.tool_use(conversation))

    def tool_uses(self, most: int) -> list[ToolUsage]:
        with self._noting:
            noted = {name: use for backlog in self._backlogs for name, use in backlog.uses.items()}
        written = {use.conversation: use for use in self._read(lambda tables: tables.tool_uses(most)) or ()}
        return sorted((written | noted).values(), key=lambda use: use.started)[-most:]

    def pinned(self, conversation: str) -> list[str]:
        return self._read(lambda tables: tables.pinned(conversation)) or []

    def commit(self, record: Record) -> Head:
        extra = Backlog()
        extra.add(record)
        self._flush(extra)
        return self.head(record.keys[0]) or record.head

    def note(self, record: Noted | Event) -> None:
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

    def _mending[T](self, work: Callable[[], T]) -> T:
        try:
            return work()
        except DAMAGE:
            if time.monotonic() < self._next_salvage:
                raise
        try:
            report = salvage(self.database.folder, self.database.number)
        except FAILURES:
            self._next_salvage = time.monotonic() + _SALVAGE_PAUSE
            raise
        if report:
            with self._noting:
                self._news.append(f"the store was damaged, and {report.records} of its records were salvaged")
        return work()

    def _read[T](self, work: Callable[[Tables], T]) -> T | None:
        try:
            return self._mending(lambda: self.database.read(work))
        except FAILURES as error:
            self.trouble = f"the store can't be read ({reason(error)})"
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
                self._mending(lambda: self.database.write(write, sync=bool(durable)))
                written, self.trouble = True, ""
            except FAILURES as error:
                trouble = f"the store can't be written ({reason(error)})"
                if durable or not isinstance(error, TimeoutError):  # for the backlog, that is only a delay
                    self.trouble = trouble
                raise Unwritable(trouble) from error
            finally:
                with self._noting:
                    if written:
                        del self._backlogs[0]
                    else:
                        backlog.absorb(self._backlogs.pop())

    def _write_behind(self) -> None:
        while not self._closed.is_set():
            if self._noted.wait(_RETRY):
                self._closed.wait(_DELAY)
                self._noted.clear()
            try:
                if self._backlogs[-1]:
                    self._flush()
                    self._mending(self._upkeep.run)
                else:
                    self._mending(self.database.let_go)
            except (Unwritable, *FAILURES):
                self._closed.wait(_RETRY)
        if self._backlogs[-1]:
            with suppress(Unwritable):
                self._flush()
