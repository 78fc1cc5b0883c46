"""Choosing the back end."""

from pathlib import Path

from pager.store.lmdb import crashes
from pager.store.lmdb.storage import LmdbStorage
from pager.store.storage import Storage


def open_storage(home: Path, *, mends: bool = False) -> Storage:
    """The store of a home. Nothing is read or made yet. If it `mends`, it salvages any damage that it meets."""
    return LmdbStorage.at(home, mends=mends)


def watch_for_crashes(home: Path) -> None:
    """Check the store if the last proxy crashed, and leave a trace if this one does. Call it before `open_storage`."""
    crashes.watch(home)
