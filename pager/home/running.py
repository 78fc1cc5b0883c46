"""The proxies that are running on one home.

Each holds a lock on a file of its own in `proxies/`. The system drops the lock however the process ends, so an entry
is never believed for its process id. The status line reads this, so it imports little.
"""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

FORMAT = 1
# Set for an agent that we start: to the home of its proxy, or to nothing if we know that it will bypass that.
AGENT_HOME = "CTXPAGER_AGENT_HOME"


class Running(NamedTuple):
    """A proxy. Of one that started on a full disk only `pid` and `started` are known, and the rest is empty."""

    pid: int
    started: float
    version: str
    command: str  # the one that started it
    url: str  # of its base-URL port, without any token; empty if it has none
    https_url: str
    upstream: str  # without credentials
    policy: str


def running(home: Path) -> dict[Path, Running]:
    """By their entries, oldest first. A proxy may keep more in files named like its entry."""
    found = {}
    for entry in _entries(home):
        with suppress(OSError, ValueError, KeyError, TypeError):  # it has just ended, or is of another format
            if _is_locked(entry):
                found[entry] = _read(entry)
    return dict(sorted(found.items(), key=lambda item: item[1].started))


def board_path(entry: Path) -> Path:
    return entry.with_suffix(".board")


def ended_board_path(home: Path) -> Path:
    """Where a proxy leaves its latest sessions when it ends, since they may be resumed."""
    return home / "proxies" / "ended.board"


def told_path(home: Path, conversation: str) -> Path:
    """An empty file, whose time is that of the conversation's last collection of which the user has been told."""
    return home / "proxies" / f"{conversation}.told"


def sessions(home: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """What the running proxies say of each session. See `pager.service.session_status`."""
    for entry in running(home):
        yield from read_board(board_path(entry)).items()


def all_sessions(home: Path) -> list[tuple[str, dict[str, Any]]]:
    """The same with what ended proxies have left, the latest first. A session may be there more than once."""
    found = [*sessions(home), *read_board(ended_board_path(home)).items()]
    return sorted(found, key=lambda item: -item[1]["time"])


def read_board(path: Path) -> dict[str, dict[str, Any]]:
    """The sessions in one file, by their ids."""
    with suppress(OSError, ValueError, KeyError, TypeError):  # its proxy has had no request
        board = json.loads(path.read_bytes())
        return dict(board["sessions"]) if board["format"] == FORMAT else {}
    return {}


@contextmanager
def registered(home: Path, proxy: Running) -> Iterator[Path]:
    """Gives the entry. A proxy that can't write it still serves."""
    entry = home / "proxies" / f"{proxy.pid}-{os.urandom(4).hex()}.json"  # containers may share a home and an id
    descriptor = None
    with suppress(OSError):
        for other in _entries(home):
            if not _is_locked(other):
                _remove(other)
        entry.parent.mkdir(mode=0o700, exist_ok=True)
        draft = entry if sys.platform == "win32" else entry.with_suffix(".draft")
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600)
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX)
        with suppress(OSError):  # on a full disk, an empty entry still says that it runs
            os.write(descriptor, json.dumps({"format": FORMAT, **proxy._asdict()}).encode())
        if draft != entry:
            draft.rename(entry)
    try:
        yield entry
    finally:
        if descriptor is not None:
            os.close(descriptor)
        with suppress(OSError):
            _remove(entry)


def _read(entry: Path) -> Running:
    if not (content := entry.read_bytes()):
        return Running(int(entry.name.partition("-")[0]), entry.stat().st_mtime, "", "", "", "", "", "")
    fields = json.loads(content)
    return Running(*[fields[name] for name in Running._fields])


def _entries(home: Path) -> list[Path]:
    try:
        return [path for path in (home / "proxies").iterdir() if path.suffix == ".json"]
    except OSError:
        return []


def _is_locked(entry: Path) -> bool:
    try:
        if sys.platform == "win32":
            entry.rename(entry)  # Windows refuses while the file is open
        else:
            import fcntl

            with entry.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return True
    except FileNotFoundError:
        pass
    return False


def _remove(entry: Path) -> None:
    for path in entry.parent.glob(f"{entry.stem}.*"):
        path.unlink(missing_ok=True)
