"""Transactions on the database.

Each user's writers take turns, under an advisory lock, as all writers of an LMDB file do. So what is written for one
back end is right on the other, and one user never waits for another.
"""

import math
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import nullcontext

import psycopg
from psycopg import errors, sql

from pager.home.store_url import without_password
from pager.store.failures import Damaged, StoreBusy, StoreFailure, StoreUndecided
from pager.store.postgres import schema
from pager.store.postgres.connections import MAX_CONNECTIONS, Connections, Silent, reason
from pager.store.postgres.schema import Connection, State
from pager.store.postgres.tables import PostgresTables
from pager.store.storage import COMMAND_PATIENCE

SILENCE = 1.0  # seconds for which a proxy waits for an answer
CATCHING_UP = 1.0  # seconds after an outage, in which the other replicas write what they did meanwhile
_LEAST_PATIENCE = 0.5  # the lock is held for several round trips, also by this process's own threads
_ABANDONED = 10  # seconds after which the server ends a proxy's transaction, so that a stopped one frees its lock
_STATE = sql.SQL("SELECT version, identity, epoch, extract(epoch FROM clock_timestamp())::float8 FROM ctxpager_state")
# Several statements take one round trip only without parameters. All that is filled in here is numbers and keywords.
_BEGIN_READ = sql.SQL("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {}").format(_STATE)
_BEGIN_WRITE = sql.SQL(
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {patience};"
    "SET LOCAL idle_in_transaction_session_timeout = {abandoned}; {hurry}"
    "SELECT pg_advisory_xact_lock({locks}, {lock}); {state}"
)
_NOT_DURABLE = sql.SQL("SET LOCAL synchronous_commit = off;")


class Database:
    """One database. Threads may share it. Its methods raise `StoreFailure`."""

    def __init__(self, url: str, *, for_proxy: bool) -> None:
        self.location = without_password(url)
        self.epoch = self.losses = 0
        self._connections = Connections(url, needs_primary=for_proxy)
        self._silence = SILENCE if for_proxy else math.inf
        self._state: State | None = None
        self._noting = threading.Lock()
        # Nobody waits for these, and there is a thread for each user. They must leave connections for requests.
        self._unhurried = threading.Semaphore(MAX_CONNECTIONS // 2)

    def look_up[T](self, user: str, work: Callable[[PostgresTables], T]) -> T:
        """Run `work` outside any transaction."""

        def run() -> T:
            return self.run("read", lambda each: work(PostgresTables(each, user, self._note)), self._silence)

        found = run()
        if (early := self._connections.restored + CATCHING_UP - time.monotonic()) > 0:
            time.sleep(early)
            return run()
        return found

    def read[T](self, user: str, work: Callable[[PostgresTables], T]) -> T:
        """Run `work` on a snapshot."""
        return self.run("read", lambda each: work(self._begin(each, user, _BEGIN_READ)), self._silence)

    def write[T](self, user: str, work: Callable[[PostgresTables], T], *, durable: bool, patience: float) -> T:
        """Run `work` under the user's lock, and commit."""
        is_long = patience >= COMMAND_PATIENCE
        waited = max(patience, _LEAST_PATIENCE) if patience else 0.001  # 0 would be no limit
        begin = _BEGIN_WRITE.format(
            patience=round(1000 * waited),
            abandoned=1000 * round(10 * COMMAND_PATIENCE if is_long else _ABANDONED),
            hurry=sql.SQL("") if durable else _NOT_DURABLE,
            locks=schema.LOCKS,
            lock=zlib.crc32(user.encode()) >> 2 | 1 << 30,
            state=_STATE,
        )

        def transact(connection: Connection) -> T:
            tables = self._begin(connection, user, begin)
            result = work(tables)
            tables.send_writes()
            try:
                connection.execute("COMMIT")
            except psycopg.OperationalError as error:
                raise _Undecided(reason(error)) from error
            return result

        with nullcontext() if durable else self._unhurried:
            return self.run("write to", transact, math.inf if is_long else self._silence + waited)

    def run[T](self, verb: str, work: Callable[[Connection], T], patience: float = math.inf) -> T:
        """Run `work` on a connection, and again if the schema had to be made or the connection was stale."""
        try:
            try:
                with self._connections.one(patience) as connection:
                    return work(connection)
            except (errors.UndefinedTable, schema.Outdated):
                with self._connections.one(math.inf) as connection:
                    schema.migrate(connection)
            except (Silent, errors.LockNotAvailable):
                raise
            except psycopg.OperationalError:
                pass
            with self._connections.one(patience) as connection:
                return work(connection)
        except errors.LockNotAvailable as error:
            raise self._failure(StoreBusy, verb, "Another ctxpager is holding it") from error
        except _Undecided as error:
            raise self._failure(StoreUndecided, verb, str(error)) from error
        except errors.InsufficientPrivilege as error:
            raise self._failure(StoreFailure, verb, reason(error), "Make that role the database's owner") from error
        except psycopg.Error as error:
            raise self._failure(StoreFailure, verb, reason(error)) from error
        except Damaged as error:
            raise self._failure(StoreFailure, verb, str(error), "Run `ctxpager check` to salvage it") from error

    def close(self) -> None:
        """Close all connections."""
        self._connections.close()

    def _begin(self, connection: Connection, user: str, statements: sql.Composed) -> PostgresTables:
        cursor = connection.execute(statements, prepare=False)
        while cursor.nextset():
            pass
        [(version, identity, epoch, clock)] = cursor
        self._note(State(version, identity, epoch))
        return PostgresTables(connection, user, self._note, clock)

    def _note(self, state: State) -> None:
        schema.check_version(state.version, self.location)
        with self._noting:
            last = self._state or state
            if state.identity != last.identity:
                self.losses += 1
            if state != last:
                self.epoch += 1
            self._state = state

    def _failure(self, kind: type[StoreFailure], verb: str, cause: str, remedy: str = "") -> StoreFailure:
        remedy = remedy or "Check that address, and that the database is up"
        return kind(f"Can't {verb} the store in {self.location}: {cause}. {remedy}.", cause)


class _Undecided(Silent):
    """The connection failed during a commit, so nobody knows whether that took effect."""
