"""The LMDB file, which grows as needed and may be replaced while we run.

The folder's `current` file names the generation in use. LMDB files never shrink, so space is given back by copying
to a new generation and naming that one, under the old one's write lock. Every transaction checks the name, which
also notices a store that was deleted.
"""

import os
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import lmdb

from pager.errors import UserError
from pager.home import private_directory, write_private
from pager.store.tables import FORMAT, TABLES, Tables

_FIRST_MAP = 32 << 20


class Generation:
    """One open file. LMDB allows a process only one of these for each."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # Without `metasync`, a power cut can undo the last transaction but not damage the file.
        self.env = lmdb.open(
            str(path),
            _FIRST_MAP,
            subdir=False,
            metasync=False,
            mode=0o600,
            readahead=False,
            max_dbs=64,
            max_readers=512,
        )
        try:
            self.env.reader_check()  # a killed process's reader would keep old pages from being reused
            self._check_format()
            self.handles = {name: self.env.open_db(name.encode()) for name in TABLES}
        except BaseException:
            self.env.close()
            raise

    def _check_format(self) -> None:
        with self.env.begin(write=True) as transaction:
            found = transaction.get(b"format")
            if found is None:
                transaction.put(b"format", b"%d" % FORMAT)
            elif not bytes(found).isdigit() or int(found) > FORMAT:
                raise UserError(
                    f"The store in {self.path.parent} was written by a newer ctxpager. Upgrade, or use another --home."
                )


class Database:
    """Threads may share it. Its methods raise `lmdb.Error` or `OSError` when the disk or the file fails."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._generation: Generation | None = None
        # LMDB can resize a map only while this process has no transaction, so resizing takes both locks.
        self._writing = threading.RLock()
        self._reading = threading.RLock()

    def read[T](self, work: Callable[[Tables], T]) -> T:
        while True:
            with self._reading:
                generation = self._current()
                with suppress(lmdb.MapResizedError), generation.env.begin() as transaction:
                    return work(Tables(transaction, generation.handles))
            self._resize(generation, 0)

    def write[T](self, work: Callable[[Tables], T], *, sync: bool = False) -> T:
        """`work` may be called more than once. With `sync`, what it wrote survives a power cut."""
        with self._writing:
            while True:
                generation = self._current()
                try:
                    with generation.env.begin(write=True) as transaction:
                        if generation is not self._current():
                            continue  # replaced while we waited for the lock
                        result = work(Tables(transaction, generation.handles))
                except lmdb.MapResizedError:
                    self._resize(generation, 0)
                except lmdb.MapFullError:
                    self._resize(generation, 2 * generation.env.info()["map_size"])
                else:
                    if sync:
                        generation.env.sync(True)
                    return result

    def close(self) -> None:
        with self._writing, self._reading:
            if self._generation:
                self._generation.env.close()
            self._generation = None

    def _resize(self, generation: Generation, size: int) -> None:
        """Size 0 is whatever another process has made it."""
        with self._writing, self._reading:
            generation.env.set_mapsize(size)

    def _current(self) -> Generation:
        with self._reading:
            path = self._named()
            if self._generation and self._generation.path == path and not path.exists():
                path = self.folder / new_name()
                write_private(self.folder / "current", path.name.encode())
            if not self._generation or self._generation.path != path:
                self._generation = Generation(path)  # the old one closes when its last transaction has ended
            return self._generation

    def _named(self) -> Path:
        current = self.folder / "current"
        try:
            name = current.read_bytes()
        except FileNotFoundError:
            draft = private_directory(self.folder) / f"{new_name()}.draft"
            write_private(draft, new_name().encode())
            with suppress(FileExistsError):  # of several processes, the first wins
                os.link(draft, current)
            draft.unlink()
            name = current.read_bytes()
        if not name.removesuffix(b".mdb").isalnum():
            raise lmdb.InvalidError(f"{current} names no store")
        return self.folder / name.decode()


def new_name() -> str:
    return f"{secrets.token_hex(6)}.mdb"
