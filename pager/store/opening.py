"""Choosing the back end."""

from pathlib import Path

from pager.core.errors import UserError
from pager.store.failures import StoreFailure, StoreTooNew
from pager.store.lmdb import crashes
from pager.store.lmdb.storage import LmdbStorage
from pager.store.storage import Storage


def open_storage(home: Path, url: str = "", *, for_proxy: bool = False) -> Storage:
    """The database at `url`, or else the store of a home. Nothing is read or made yet.

    A proxy's waits for nothing long, and mends what it can by itself.
    """
    if not url:
        return LmdbStorage.at(home, mends=for_proxy)
    try:
        from pager.store.postgres.storage import PostgresStorage
    except ImportError as error:
        raise UserError("A store in PostgreSQL needs psycopg. Install the extra ctxpager[postgres].") from error
    return PostgresStorage.at(url, for_proxy=for_proxy)


def open_for_proxy(home: Path, url: str = "") -> Storage:
    """The same, once it has been read. A proxy that can't use its store says so at its start."""
    storage = open_storage(home, url, for_proxy=True)
    try:
        storage.read(lambda transaction: transaction.latest(b""))
    except StoreFailure as error:
        storage.close()
        if url or isinstance(error, StoreTooNew):
            raise
        where, remedy = storage.location, "Mend that, or use another --home"
        raise StoreFailure(f"Can't open the store in {where}: {error.reason}. {remedy}.", error.reason) from error
    return storage


def watch_for_crashes(home: Path) -> None:
    """Check the store if the last proxy crashed, and leave a trace if this one does. Call it before `open_storage`."""
    crashes.watch(home)
