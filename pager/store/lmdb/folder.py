"""The store's folder: its lock, and the generations of its file.

The generation in use is the one with the highest number. So a new one takes over at the instant when it is renamed
into place, for every process at once, and there is no pointer that could be lost or torn.
"""

import math
import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pager.home.folder import private_directory
from pager.store.failures import StoreTooNew

FORMAT = 1
DAMAGED = "damaged"  # the last file that was salvaged, kept until the store is next rewritten
_DRAFT = "draft"
_NAME = re.compile(r"(\d+)\.v(\d+)\.mdb(-lock)?")
_POLL = 0.001
_OWN_PATIENCE = 5.0  # seconds for another thread of this process, which is at work: it may be rewriting the file
_SAME_HOLDING = 5.0  # a lock that is found held again within so many seconds counts as held all along


class File(NamedTuple):
    """A generation. One that was deleted and made again has other inodes."""

    number: int
    inode: int
    lock_inode: int


def store_path(home: Path) -> Path:
    """The store's folder in a home."""
    return home / "store"


class Folder:
    """The folder of one store. Threads may share it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._threads = threading.RLock()
        self._is_locked = False
        self._first_refused = self._last_refused = -math.inf  # since this process last had the lock

    def path_of(self, number: int) -> Path:
        """The file of a generation."""
        return self.path / f"{number}.v{FORMAT}.mdb"

    def newest(self) -> File | None:
        """The generation in use, if there is any."""
        inodes = self._inodes()
        number = max((number for number, is_lock in inodes if not is_lock), default=0)
        return File(number, inodes[number, False], inodes.get((number, True), 0)) if number else None

    def size(self) -> int:
        """The bytes of the generation in use."""
        newest = self.newest()
        return self.path_of(newest.number).stat().st_size if newest else 0

    @contextmanager
    def locked(self, patience: float) -> Iterator[None]:
        """The right to write. LMDB has a lock of its own, but it has no time limit and needs a sound file.

        It raises `TimeoutError` once other processes have kept this one waiting for `patience` seconds on end.
        """
        with ExitStack() as held:
            while True:
                try:
                    held.enter_context(self._locked_if_free())
                    break
                except BlockingIOError:
                    if self._seconds_refused() >= patience:
                        raise TimeoutError(0, "Another ctxpager is holding it") from None
                    time.sleep(_POLL)
            yield

    @contextmanager
    def successor(self) -> Iterator[Path]:
        """Where to write the next generation. If that ends well it takes over, and all others are deleted."""
        number = 1 + max((number for number, _ in self._inodes()), default=0)
        draft = self.path / _DRAFT
        draft.unlink(missing_ok=True)
        try:
            yield draft
            draft.rename(self.path_of(number))
        finally:
            draft.unlink(missing_ok=True)
        if sys.platform != "win32":
            with _opened(self.path) as descriptor:
                os.fsync(descriptor)
        (self.path / DAMAGED).unlink(missing_ok=True)
        self.sweep()

    def sweep(self) -> None:
        """Delete old generations, and the draft of a process that was killed. The caller has the lock."""
        newest = self.newest()
        for path in self.path.iterdir():
            name = _NAME.fullmatch(path.name)
            if path.name == _DRAFT or (name and newest and int(name[1]) < newest.number):
                with suppress(PermissionError):  # Windows keeps a file that is open
                    path.unlink(missing_ok=True)

    @contextmanager
    def _locked_if_free(self) -> Iterator[None]:
        """It never waits for another process, so a patient thread holds up no impatient one."""
        if not self._threads.acquire(timeout=_OWN_PATIENCE):
            raise TimeoutError(0, "It is being rewritten")
        nested, self._is_locked = self._is_locked, True
        try:
            if nested:
                yield
            else:
                with _flock(private_directory(self.path)):
                    self._last_refused = -math.inf
                    yield
        finally:
            self._is_locked = nested
            self._threads.release()

    def _seconds_refused(self) -> float:
        """Note that the lock was refused just now, and return for how long it has been."""
        now = time.monotonic()
        if now - self._last_refused > _SAME_HOLDING:
            self._first_refused = now
        self._last_refused = now
        return now - self._first_refused

    def _inodes(self) -> dict[tuple[int, bool], int]:
        inodes = {}
        with suppress(FileNotFoundError), os.scandir(self.path) as entries:
            for entry in entries:
                if name := _NAME.fullmatch(entry.name):
                    if int(name[2]) > FORMAT:
                        reason = "it was written by a newer ctxpager"
                        remedy = "Upgrade, or use another --home"
                        raise StoreTooNew(f"The store in {self.path} can't be used: {reason}. {remedy}.", reason)
                    inodes[int(name[1]), bool(name[3])] = entry.inode()
        return inodes


@contextmanager
def _flock(folder: Path) -> Iterator[None]:
    """Raises `BlockingIOError` if another process has it."""
    if sys.platform == "win32":
        import filelock  # Windows can't lock a folder

        try:
            lock = filelock.FileLock(folder / "lock").acquire(0)
        except filelock.Timeout as error:
            raise BlockingIOError from error
        with lock:
            yield
        return
    import fcntl

    with _opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
