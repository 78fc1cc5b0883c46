"""The folder that holds everything ctxpager writes. It is private to the user."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO
from urllib.parse import quote

import platformdirs

from pager.core.errors import UserError

_HOME = "to the home"


def default_home() -> Path:
    return platformdirs.user_data_path("ctxpager", appauthor=False)


def locate_home(home: Path | None) -> Path:
    return expanded(home or default_home()).absolute()


def expanded(path: Path | str) -> Path:
    """With its ~ replaced. One that names no user stays as it is, where pathlib would raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def prepare_home(home: Path | None) -> Path:
    """The absolute path of the home, which then exists and can be written."""
    return prepare_folder(locate_home(home), _HOME, "--home")


def prepare_folder(folder: Path, purpose: str, flag: str) -> Path:
    """Its absolute path. It then exists and can be written."""
    folder = expanded(folder).absolute()
    with writing_to(folder, purpose, flag):
        tempfile.TemporaryFile(dir=private_directory(folder)).close()
    return folder


def private_directory(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def users_folder(folder: Path, user: str) -> Path:
    """Where a gateway's user has their files, under the home, a folder of captures or an archive."""
    return folder / f"user-{quote(user, safe='@')}" if user else folder


def private_opener(path: str, flags: int) -> int:
    """For `open`: a file that it creates is for the user alone."""
    return os.open(path, flags, 0o600)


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
        with open(path, "x", encoding="utf-8", opener=private_opener) as file:
            yield file
    except OSError as error:
        raise UserError(f"Can't write {path}: {error.strerror}. Name another file.") from error


@contextmanager
def writing_to(folder: Path, purpose: str = _HOME, flag: str = "--home") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = "Not a directory" if isinstance(error, FileExistsError) else error.strerror
        raise UserError(f"Can't write {purpose} {folder}: {reason}. Choose another with {flag}.") from error
