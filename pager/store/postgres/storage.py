"""The storage interface, on PostgreSQL."""

from collections.abc import Callable
from typing import Self

from pager.home.config import StoreLimits
from pager.store.postgres import schema, upkeep
from pager.store.postgres.database import Database
from pager.store.postgres.tables import PostgresTables
from pager.store.storage import COMMAND_PATIENCE, Report, Storage
from pager.store.tables import Erasure, prefix
from pager.store.transaction import Transaction


class PostgresStorage(Storage):
    """One user's part of the database."""

    is_shared = True

    def __init__(self, database: Database, kept: upkeep.Upkeep, user: str = "") -> None:
        self.database, self._upkeep, self._user = database, kept, user

    @classmethod
    def at(cls, url: str, *, for_proxy: bool = False) -> Self:
        """The database at a URL. It is not reached yet."""
        database = Database(url, for_proxy=for_proxy)
        return cls(database, upkeep.Upkeep(database))

    @property
    def location(self) -> str:
        return self.database.location

    @property
    def epoch(self) -> int:
        return self.database.epoch

    @property
    def losses(self) -> int:
        return self.database.losses

    def for_user(self, user: str) -> Self:
        return type(self)(self.database, self._upkeep, user)

    def exists(self) -> bool:
        return self.database.run("read", schema.is_made)

    def look_up[T](self, work: Callable[[Transaction], T]) -> T:
        return self.database.look_up(self._user, lambda tables: work(Transaction(tables)))

    def read[T](self, work: Callable[[Transaction], T]) -> T:
        return self.database.read(self._user, lambda tables: work(Transaction(tables)))

    def write[T](
        self, work: Callable[[Transaction], T], *, durable: bool = False, patience: float = COMMAND_PATIENCE
    ) -> T:
        return self.database.write(
            self._user, lambda tables: work(Transaction(tables)), durable=durable, patience=patience
        )

    def erase(self, choose: Callable[[Transaction], Erasure]) -> None:
        """The server frees the space when it next vacuums. Until that is used again, its files have the bytes."""

        def erase(tables: PostgresTables) -> None:
            erasure = choose(Transaction(tables))
            for (table, key), value in erasure.rows.items():
                if value is not None:
                    tables.put(table, key, value)
            tables.send_writes()
            gone = [place for place, value in erasure.rows.items() if value is None]
            tables.delete(gone, [prefix(name) for name in erasure.conversations])
            tables.begin_epoch()

        self.database.write(self._user, erase, durable=True, patience=COMMAND_PATIENCE)

    def expire(self, limits: StoreLimits) -> None:
        self._upkeep.run(limits)

    def rest(self) -> None:
        """The pool closes its idle connections by itself."""

    def check(self) -> Report:
        return upkeep.check(self.database, self._user)

    def news(self) -> list[str]:
        return []

    def close(self) -> None:
        self.database.close()
