"""The connections to the database, and what happens when it stops answering.

A proxy must not wait for a database that is down, at each of its requests. So once a connection has failed, all of
them are dropped and every use fails at once, while one thread tries to connect again.
"""

import logging
import math
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from pager.core.errors import UserError
from pager.core.write_behind import WriteBehind
from pager.home.store_url import HOW_TO_WRITE
from pager.store.postgres.schema import Connection
from pager.store.storage import COMMAND_PATIENCE

MAX_CONNECTIONS = 12
_CONNECT_SECONDS = 5
_RETRY = 0.2  # seconds between attempts to connect, and for which the first attempt is waited for

# We report each failure in words of our own. Without a handler, the pool's warnings would reach the terminal too.
logging.getLogger("psycopg").addHandler(logging.NullHandler())


class Silent(psycopg.OperationalError):
    """The database has said nothing for too long."""


class _Connection(psycopg.Connection[tuple[Any, ...]]):
    """A connection that gives up on a silent server. The server's own time limits are of no use if it has stopped."""

    patience = math.inf  # seconds

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """psycopg resumes the steps of a command when its socket is ready, and every tenth of a second besides."""
        try:
            waiting_for, heard = next(steps), time.monotonic()
            while True:
                is_ready = yield waiting_for
                if not is_ready and time.monotonic() - heard > self.patience:
                    raise Silent("it does not answer")
                waiting_for = steps.send(is_ready)
                if is_ready:
                    heard = time.monotonic()
        except StopIteration as end:
            return end.value


class Connections:
    """A pool. Threads may share it."""

    def __init__(self, url: str, *, needs_primary: bool) -> None:
        """A proxy needs the primary server: a standby may lack the newest plan, and can't take the next."""
        try:
            given = conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):  # its message would quote the password
            raise UserError(f"The store's URL can't be read. {HOW_TO_WRITE}") from None
        defaults = {"connect_timeout": _CONNECT_SECONDS, "fallback_application_name": "ctxpager"}
        if needs_primary:
            defaults["target_session_attrs"] = "read-write"
        self._options: dict[str, Any] = defaults | given | {"client_encoding": "utf8", "autocommit": True}
        self.restored = -math.inf  # when the database was last reached again, by the monotonic clock
        self._pool: ConnectionPool[_Connection] | None = None
        self._dropped: list[ConnectionPool[_Connection]] = []
        self._failure, self._failed = "", -math.inf  # why there is no pool any more, and since when
        self._changed = threading.Condition()
        self._reconnecting = WriteBehind("database", self._reconnect)

    @contextmanager
    def one(self, patience: float) -> Iterator[Connection]:
        """Lend a connection, on which the database may be silent for so many seconds. Raises `psycopg.Error`."""
        pool = self._current()
        try:
            connection = pool.getconn(min(patience, COMMAND_PATIENCE))
        except (PoolTimeout, PoolClosed):
            raise Silent("no connection is free") from None
        connection.patience = patience
        try:
            try:
                yield connection
            finally:
                if connection.info.transaction_status.name in ("INTRANS", "INERROR"):
                    connection.execute("ROLLBACK")
        except psycopg.OperationalError as error:
            if connection.closed or isinstance(error, Silent):
                connection.close()
                self._drop(pool, reason(error))
            raise
        finally:
            pool.putconn(connection)

    def close(self) -> None:
        """Close all connections. The next use opens new ones."""
        self._reconnecting.close()
        with self._changed:
            pools, self._pool, self._dropped, self._failure = [self._pool, *self._dropped], None, [], ""
            self._reconnecting = WriteBehind("database", self._reconnect)
        for pool in filter(None, pools):
            pool.close()

    def _current(self) -> ConnectionPool[_Connection]:
        with self._changed:
            if not self._pool and not self._failure:
                self._pool = self._open()
            # After a restart that is already over, the first attempt succeeds at once.
            self._changed.wait_for(lambda: self._pool, self._failed + _RETRY - time.monotonic())
            if not self._pool:
                raise Silent(self._failure)
            return self._pool

    def _open(self) -> ConnectionPool[_Connection]:
        try:
            psycopg.connect(**self._options).close()  # a pool would not say why it can't connect
        except UnicodeError:
            raise psycopg.OperationalError("that is not a host's name") from None
        return ConnectionPool(
            connection_class=_Connection, kwargs=self._options, min_size=1, max_size=MAX_CONNECTIONS, open=True
        )

    def _drop(self, pool: ConnectionPool[_Connection], failure: str) -> None:
        with self._changed:
            if pool is self._pool:
                self._pool, self._failure, self._failed = None, failure, time.monotonic()
                self._dropped.append(pool)
                self._reconnecting.wake()

    def _reconnect(self) -> float | None:
        while self._dropped:
            self._dropped.pop().close(timeout=0)
        try:
            pool = self._pool or self._open()
        except psycopg.Error as error:
            self._failure = reason(error)
            return _RETRY
        with self._changed:
            self._pool, self.restored = pool, time.monotonic()
            self._changed.notify_all()
        return None


def reason(error: psycopg.Error) -> str:
    """The cause of a failure in a few words. The rest of a message may quote a row."""
    first_line = error.diag.message_primary or str(error).partition("\n")[0]
    return first_line.rpartition(" failed: ")[2].removeprefix("FATAL:").strip().rstrip(".")
