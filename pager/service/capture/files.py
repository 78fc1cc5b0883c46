"""The files of a capture: one for each session, to which lines are only ever added."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from pager.core.history import digest
from pager.dialects import rawjson
from pager.home.folder import prepare_folder, private_directory, private_opener
from pager.service.capture.format import Definitions, Line, Packer, Unpacker

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def prepare_captures(folder: Path) -> Path:
    """The absolute path of the folder for captures, which then exists and can be written."""
    return prepare_folder(folder, "captures to", "--capture")


def file_name(session: str) -> str:
    """The name of a session's file. A session's id comes from the client, so only a harmless one is used as it is."""
    name = session if _UUID.fullmatch(session) else digest(session).hex() if session else "no-session"
    return f"{name}.capture.jsonl"


class File:
    """One session's capture. It goes by what is in the file, which may be torn, deleted, or added to by others."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._known: set[str] = set()
        self._inode = self._read = 0

    def append(self, make: Callable[[Packer], Line]) -> None:
        """Add the line that `make` returns. It is given a packer that knows what the file has."""
        private_directory(self._path.parent)
        with open(self._path, "a+b", opener=private_opener) as file:
            start = b"\n" if self._catch_up(file) else b""  # ends a torn line
            line = make(Packer(self._known))
            file.write(start + rawjson.dump(msgspec.to_builtins(line)) + b"\n")
            file.flush()
            self._catch_up(file)

    def _catch_up(self, file: BinaryIO) -> bool:
        """Returns whether the last line is torn."""
        status = os.fstat(file.fileno())
        if status.st_ino != self._inode or status.st_size < self._read:
            self._known, self._inode, self._read = set(), status.st_ino, 0
        file.seek(self._read)
        for line in file:
            if not line.endswith(b"\n"):
                return True
            self._read += len(line)
            with suppress(ValueError, RecursionError):
                defined = Unpacker()
                defined.learn(msgspec.json.decode(line, type=Definitions))
                self._known.update(defined.texts, defined.links)
        return False
