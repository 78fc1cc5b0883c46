"""The storage interface, on an LMDB file in the home."""

import errno
import heapq
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pager.home import unwritable
from pager.home.config import StoreLimits
from pager.store.failures import StoreBusy, StoreFailure
from pager.store.lmdb import salvage
from pager.store.lmdb.database import DAMAGE, FAILURES, Database, reason
from pager.store.lmdb.expiry import Upkeep
from pager.store.lmdb.folder import store_path
from pager.store.lmdb.frames import Row
from pager.store.lmdb.rows import LETTERS, LmdbTables, new_row, scope_of, without
from pager.store.storage import COMMAND_PATIENCE, Report, Storage
from pager.store.tables import Erasure
from pager.store.transaction import Transaction

_SALVAGE_PAUSE = 10.0  # seconds after a salvage that failed


@dataclass
class _Care:
    """What all the users of one file share of its mending and upkeep."""

    mends: bool
    upkeep: Upkeep | None = None
    next_salvage: float = 0.0
    news: list[str] = field(default_factory=list)


class LmdbStorage(Storage):
    """One user's part of the file."""

    def __init__(self, database: Database, care: _Care, scope: bytes = b"") -> None:
        self.database, self._care, self._scope = database, care, scope

    @classmethod
    def at(cls, home: Path, *, mends: bool = False) -> Self:
        """The store of a home. If it `mends`, damage is salvaged by whichever thread meets it."""
        return cls(Database(store_path(home)), _Care(mends))

    @property
    def location(self) -> str:
        return str(self.database.folder.path)

    @property
    def epoch(self) -> int:
        return self.database.number

    @property
    def losses(self) -> int:
        return self.database.losses

    def for_user(self, user: str) -> Self:
        return type(self)(self.database, self._care, scope_of(user))

    def exists(self) -> bool:
        with self._explaining("read"):
            return self.database.folder.newest() is not None

    def read[T](self, work: Callable[[Transaction], T]) -> T:
        return self._run("read", lambda: self.database.read(lambda tables: work(self._transaction(tables))))

    def write[T](
        self, work: Callable[[Transaction], T], *, durable: bool = False, patience: float = COMMAND_PATIENCE
    ) -> T:
        def write() -> T:
            return self.database.write(lambda tables: work(self._transaction(tables)), sync=durable, patience=patience)

        return self._run("write to", write)

    def erase(self, choose: Callable[[Transaction], Erasure]) -> None:
        """LMDB keeps what is deleted, so the file is replaced by one without it."""

        def survivors(tables: LmdbTables) -> Iterator[Row]:
            erasure, scope = choose(self._transaction(tables)), self._scope
            gone = {scope + LETTERS[table] + key for table, key in erasure.rows}
            new = [new_row(scope, *place, value) for place, value in erasure.rows.items() if value is not None]
            kept = without(tables.rows(), {scope.hex() + name for name in erasure.conversations})
            return heapq.merge((row for row in kept if row[0] not in gone), sorted(new))

        self._run("rewrite", lambda: self.database.rewrite(survivors, COMMAND_PATIENCE))

    def expire(self, limits: StoreLimits) -> None:
        upkeep = self._care.upkeep = self._care.upkeep or Upkeep(self.database, limits)
        self._run("rewrite", upkeep.run)

    def rest(self) -> None:
        self._run("read", self.database.let_go)

    def check(self) -> Report:
        with self._explaining("check or salvage", "Mend that and try again; nothing was changed"):
            return salvage.check(self.database.folder)

    def news(self) -> list[str]:
        news, self._care.news = self._care.news, []
        return news

    def close(self) -> None:
        self.database.close()

    def _transaction(self, tables: LmdbTables) -> Transaction:
        return Transaction(tables.within(self._scope))

    def _run[T](self, verb: str, work: Callable[[], T]) -> T:
        with self._explaining(verb):
            try:
                return work()
            except DAMAGE:
                if not self._care.mends or time.monotonic() < self._care.next_salvage:
                    raise
            self._salvage()
            return work()

    def _salvage(self) -> None:
        try:
            report = salvage.salvage(self.database.folder, self.database.number)
        except FAILURES:
            self._care.next_salvage = time.monotonic() + _SALVAGE_PAUSE
            raise
        if report:
            self._care.news.append(f"the store was damaged, and {report.records} of its records were salvaged")

    @contextmanager
    def _explaining(self, verb: str, remedy: str = "") -> Iterator[None]:
        try:
            yield
        except StoreFailure:
            raise
        except FAILURES as error:
            usual = "Run `ctxpager check` to salvage it" if isinstance(error, DAMAGE) else "Mend that and try again"
            cause = reason(error)
            if cause == os.strerror(errno.EIO):  # LMDB says so too of a write that a full disk has cut short
                cause = unwritable.cause_now(self.database.folder.path) or cause
            message = f"Can't {verb} the store in {self.location}: {cause}. {remedy or usual}."
            kind = StoreBusy if isinstance(error, TimeoutError) else StoreFailure
            raise kind(message, cause) from error
