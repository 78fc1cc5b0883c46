"""The LMDB file, which grows as needed and may be replaced while we run.

LMDB files never shrink and keep what was deleted, so nothing is ever deleted from one: what is to stay is copied to a
new generation. Every transaction first checks that its generation is still the one in use.

Locks are taken in this order: the folder's, `_writing`, `_gate`. Readers share the last, and take no other.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import lmdb

from pager.home.folder import private_opener
from pager.store.failures import Damaged, StoreFailure
from pager.store.lmdb.folder import File, Folder
from pager.store.lmdb.frames import Row
from pager.store.lmdb.gate import Gate
from pager.store.lmdb.rows import LmdbTables
from pager.store.lmdb.writer import LockStuck, Writer
from pager.store.storage import OPEN_AND_CLOSE_PATIENCE, PATIENCE

FAILURES = (lmdb.Error, OSError, Damaged, StoreFailure)
DAMAGE = (
    Damaged,
    lmdb.BadTxnError,
    lmdb.CorruptedError,
    lmdb.CursorFullError,
    lmdb.IncompatibleError,
    lmdb.InvalidError,
    lmdb.PageFullError,
    lmdb.PageNotFoundError,
    lmdb.VersionMismatchError,
)
_FIRST_MAP = 32 << 20
_BATCH = 4 << 20  # bytes copied in one transaction, which LMDB keeps in RAM
_READERS = 512
_LOST_LOCK = 60.0  # seconds after which LMDB's own lock is taken to be held by the dead
_POLL = 0.01
_LOCK_FILE = 64 * (_READERS + 8)


class _Generation:
    """One open file. LMDB allows a process only one of these for each."""

    def __init__(self, folder: Folder, number: int) -> None:
        self.path = folder.path_of(number)
        _allocate(self.path.with_name(f"{self.path.name}-lock"), _LOCK_FILE)
        self.file = folder.newest()
        self.number = number
        # Without `metasync`, a power cut can undo the last transaction but not damage the file.
        self.env = _open(self.path, metasync=False, max_readers=_READERS)
        self.writer = Writer(self.env)
        self.env.reader_check()  # a killed process's reader would keep old pages from being reused
        self._size = (self.env.info()["last_pgno"] + 1) * self.env.stat()["psize"]

    def is_still(self, file: File | None) -> bool:
        if file != self.file or not file or file.number != self.number:
            return False
        known = self._size  # first: another reader may see the file grow meanwhile
        try:
            size = self.path.stat().st_size
        except FileNotFoundError:
            return False
        if size < known:  # to touch what is mapped and gone would kill the process
            raise Damaged("the file was cut short")
        self._size = size
        return True

    def tables(self, transaction: lmdb.Transaction) -> LmdbTables:
        return LmdbTables(transaction, self.number << 40 | transaction.id())


class Database:
    """The file in use. Threads may share it. Its methods raise one of `FAILURES` when the disk or the file fails."""

    def __init__(self, path: Path) -> None:
        self.folder = Folder(path)
        self.number = 0  # of the generation that we last tried to open
        self.losses = 0  # how often the file was deleted under us
        self._generation: _Generation | None = None
        # LMDB can resize or close a map only while this process has no transaction, so that takes both locks.
        self._writing = threading.RLock()
        self._gate = Gate()

    def read[T](self, work: Callable[[LmdbTables], T]) -> T:
        """Run `work` in a read transaction. It may be called more than once."""
        while True:
            try:
                with self._gate.passed():
                    if generation := self._current():
                        with generation.env.begin() as transaction:
                            return work(generation.tables(transaction))
            except lmdb.MapResizedError:
                self._adopt_size()
            except lmdb.PanicError:  # a commit failed at its last step, and LMDB trusts this handle no more
                self.close()
            self._catch_up()

    def write[T](self, work: Callable[[LmdbTables], T], *, sync: bool = False, patience: float = PATIENCE) -> T:
        """Run `work` in a write transaction.

        `work` may be called more than once. With `sync`, what it wrote survives a power cut.
        """
        while True:
            try:
                return self._write(work, sync=sync, patience=patience)
            except LockStuck as stuck:
                if stuck.seconds >= _LOST_LOCK:
                    self.rewrite(LmdbTables.rows, patience)  # a new file has a new lock
                elif stuck.seconds >= patience:
                    raise
                time.sleep(_POLL)

    def _write[T](self, work: Callable[[LmdbTables], T], *, sync: bool, patience: float) -> T:
        with self._exclusive(patience) as generation:
            while True:
                try:
                    result = generation.writer.run(lambda transaction: work(generation.tables(transaction)))
                except lmdb.MapFullError:
                    with self._gate.shut():
                        _grow(generation.env)
                else:
                    if sync:
                        generation.env.sync(True)
                    return result

    def rewrite(self, select: Callable[[LmdbTables], Iterable[Row] | None], patience: float = PATIENCE) -> None:
        """Replace the file by the rows that `select` gives, unless it gives None. Reading goes on meanwhile."""
        with self._exclusive(patience) as generation:
            with generation.env.begin() as transaction:
                if (rows := select(generation.tables(transaction))) is not None:
                    write_generation(self.folder, rows)
            self._catch_up()
            self.folder.sweep()

    @contextmanager
    def _exclusive(self, patience: float) -> Iterator[_Generation]:
        with self.folder.locked(patience), self._writing:
            self.read(lambda _: None)
            assert self._generation
            yield self._generation

    def close(self) -> None:
        """Close the file. The next transaction opens it again."""
        with self._writing, self._gate.shut():
            # One that a thread is waiting for would never close. It does so when that thread drops it.
            if self._generation and not self._generation.writer.is_stuck:
                self._generation.env.close()
            self._generation = None

    def let_go(self) -> None:
        """Close the file if it has been replaced.

        A replaced file's space is free only when every process has closed it.
        """
        with self._writing:
            if self._generation and self.folder.newest() and not self._current():
                self.close()

    def _current(self) -> _Generation | None:
        return self._generation if self._generation and self._generation.is_still(self.folder.newest()) else None

    def _adopt_size(self) -> None:
        """Map all of a file that another process has grown."""
        with self._writing, self._gate.shut():
            if generation := self._current():
                generation.writer.wait_until_free()
                generation.env.set_mapsize(0)

    def _catch_up(self) -> None:
        """Open the file in use, if ours has been replaced or deleted. Only then are readers waited for."""
        if not self.folder.newest():
            with self.folder.locked(PATIENCE if self.number else OPEN_AND_CLOSE_PATIENCE):
                if not self.folder.newest():
                    if self.number:  # we had a file, even if `let_go` has since closed it
                        self.losses += 1
                    self.close()
                    write_generation(self.folder, ())
        with self._writing:
            if not self._current() and (newest := self.folder.newest()):
                self.close()
                self.number = newest.number
                self._generation = _Generation(self.folder, newest.number)


def write_generation(folder: Folder, rows: Iterable[Row]) -> None:
    """Make a new file of these rows, which takes over. The caller has the folder's lock."""
    with folder.successor() as draft, closing(_open(draft, lock=False, sync=False)) as env:
        batch, size = [], 0
        for row in rows:
            batch.append(row)
            if (size := size + len(row[1])) > _BATCH:
                _append(env, batch)
                batch, size = [], 0
        _append(env, batch)
        env.sync(True)


def reason(error: Exception) -> str:
    """The cause of a failure, without the path that LMDB puts before it."""
    return str(error.strerror if isinstance(error, OSError) else error).rpartition(": ")[2]


def _open(
    path: Path, *, lock: bool = True, sync: bool = True, metasync: bool = True, max_readers: int = 1
) -> lmdb.Environment:
    return lmdb.open(
        str(path),
        _FIRST_MAP,
        subdir=False,
        mode=0o600,
        readahead=False,
        lock=lock,
        sync=sync,
        metasync=metasync,
        max_readers=max_readers,
    )


def _append(env: lmdb.Environment, rows: list[Row]) -> None:
    while True:
        with suppress(lmdb.MapFullError):
            with env.begin(write=True) as transaction:
                if transaction.cursor().putmulti(rows, append=True)[1] != len(rows):
                    raise Damaged("its keys are out of order")
            return
        _grow(env)


def _grow(env: lmdb.Environment) -> None:
    env.set_mapsize(2 * env.info()["map_size"])


def _allocate(path: Path, size: int) -> None:
    """LMDB would map a sparse file, and on a full disk its first write to that would kill the process."""
    with open(path, "ab", opener=private_opener) as file:
        file.write(bytes(max(size - file.tell(), 0)))
