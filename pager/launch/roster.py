"""A shared proxy's folder, which says where it listens and who uses it.

lock        taken to join, and to end
keeper      the port and the keeper's process id; locked for as long as the keeper or the proxy lives
agent-PID   an agent that uses it
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pager.home.folder import private_directory


class Roster:
    """The folder of one shared proxy, as one process sees it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._agents: set[int] = set()  # remembered here too, in case the home is deleted under them
        self._used = time.monotonic()

    @classmethod
    def named(cls, home: Path, name: str) -> "Roster":
        """The one of this name in a home, which is made if need be."""
        return cls(private_directory(private_directory(home / "shared") / name))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep others from joining and from ending."""
        try:
            lock = _open(self.folder / "lock")
        except OSError:  # then nobody can join either
            yield
            return
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
        finally:
            os.close(lock)

    def add(self, agent: int) -> None:
        """Note that this process uses the proxy."""
        (self.folder / f"agent-{agent}").touch(0o600)

    def living(self) -> set[int]:
        """The agents that are still running. The others are struck off."""
        self._agents = set(filter(_is_alive, self._agents))
        for entry in self.folder.glob("agent-*"):
            with suppress(ValueError, OSError):
                if _is_alive(pid := int(entry.name.removeprefix("agent-"))):
                    self._agents.add(pid)
                else:
                    entry.unlink()
        return set(self._agents)

    def seconds_unused(self) -> float:
        """How long it is since this was last asked while an agent was running."""
        if self.living():
            self._used = time.monotonic()
            return 0.0
        return time.monotonic() - self._used

    def open_claim(self) -> "Claim":
        """The file `keeper`, which the caller must close."""
        return Claim(_open(self.folder / "keeper"))


class Claim:
    """The open file `keeper`. Its lock is shared by the processes that inherit it, and lasts while any of them does."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def take(self) -> bool:
        """Whether it was free, or ours already."""
        try:
            fcntl.flock(self.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def give_up(self) -> None:
        """Release it for all who share it, so that the next agent starts a new proxy."""
        fcntl.flock(self.descriptor, fcntl.LOCK_UN)

    def port(self) -> int:
        """The port that was last written, or 0."""
        return int(os.pread(self.descriptor, 64, 0).partition(b" ")[0] or 0)

    def write(self, port: int, keeper: int) -> None:
        """Over what is there, so that a full disk can't leave it empty."""
        os.ftruncate(self.descriptor, os.pwrite(self.descriptor, b"%d %d" % (port, keeper), 0))

    def close(self) -> None:
        """Close this process's descriptor."""
        os.close(self.descriptor)


def _open(path: Path) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
