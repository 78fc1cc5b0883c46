"""Knowing that the home can't be written, or could not be.

On a full disk neither the store nor the log can record that they have failed. An empty file can still be made there,
so the cause goes in the name of one, `unwritable.CAUSE`, and the time of the last failure is the file's own.
"""

import errno
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

_PREFIX = "unwritable."
_TRIAL_BYTES = 16 << 10  # more than a file system keeps beside a file's name
_REMEDIES = {
    os.strerror(errno.ENOSPC): "Free some space on its disk",
    os.strerror(errno.EDQUOT): "Free some of your quota",
    os.strerror(errno.EFBIG): "Raise the limit on the size of files (ulimit -f)",
    os.strerror(errno.EROFS): "Mount its disk for writing",
    os.strerror(errno.EACCES): "Mend the permissions of its files",
}


def cause_now(folder: Path) -> str:
    """Why a file can't be written in this folder, found by trying. Empty if it can, or if there is no such folder."""
    try:
        with tempfile.TemporaryFile(dir=folder) as trial:
            trial.write(os.urandom(_TRIAL_BYTES))  # zeros would take no room on a disk that compresses
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        return error.strerror or ""
    return ""


def note(home: Path, cause: str) -> None:
    """Leave word that a write has just failed."""
    with suppress(OSError):
        (home / (_PREFIX + quote(cause, safe=" "))).touch(0o600)


def noted(home: Path) -> dict[str, float]:
    """The causes for which writes have failed, each with the time of the last."""
    causes = {}
    for path in home.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            causes[unquote(path.name.removeprefix(_PREFIX))] = path.stat().st_mtime
    return causes


def in_words(home: Path, cause: str) -> str:
    """The failure for a user, with what it means and what to do."""
    remedy = _REMEDIES.get(cause, "Mend that")
    return (
        f"writing to {home} failed ({cause}). While it does, no more is paged out, and figures and logs fall behind. "
        f"{remedy}, or use another --home"
    )
