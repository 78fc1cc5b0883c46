"""The folder that holds everything ctxpager writes. It is private to the user."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import platformdirs

from pager.errors import UserError


def default_home() -> Path:
    return platformdirs.user_data_path("ctxpager", appauthor=False)


def locate_home(home: Path | None) -> Path:
    return Path(os.path.expanduser(home or default_home())).absolute()  # noqa: PTH111 (pathlib's raises for ~nobody)


def prepare_home(home: Path | None) -> Path:
    """The absolute path of the home, which then exists and can be written."""
    home = locate_home(home)
    with writing_to(home):
        tempfile.TemporaryFile(dir=private_directory(home)).close()
    return home


def private_directory(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def write_private(path: Path, content: bytes, mode: int = 0o600) -> None:
    """Write a file that only the user can read, and that no other process sees half written."""
    descriptor, draft = tempfile.mkstemp(dir=private_directory(path.parent))
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        Path(draft).chmod(mode)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


@contextmanager
def creating(path: Path) -> Iterator[TextIO]:
    """A new file that the user named, and that only they can read."""
    try:
        with open(path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            yield file
    except OSError as error:
        raise UserError(f"Can't write {path}: {error.strerror}. Name another file.") from error


@contextmanager
def writing_to(home: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = "Not a directory" if isinstance(error, FileExistsError) else error.strerror
        raise UserError(f"Can't write to the home {home}: {reason}. Choose another with --home.") from error
