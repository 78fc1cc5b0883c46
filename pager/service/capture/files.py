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
    return prepare_folder(folder, "captures to", "--capture")


def file_name(session: str) -> str:
    """A session's id comes from the client, so only a harmless one is used as it is."""
    name = session if _UUID.fullmatch(session) else digest(session).hex() if session else "no-session"
    return f"{name}.capture.jsonl"


class File:
    """It goes by what the file holds, so it may be torn, deleted, or added to by another process."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._known: set[str] = set()
        self._inode = self._read = 0

    def append(self, make: Callable[[Packer], Line]) -> None:
        private_directory(self._path.parent)
        with open(self._path, "a+b", opener=private_opener) as file:
            torn = self._catch_up(file)
            line = make(Packer(self._known))
            file.write(b"\n" * torn + rawjson.dump(msgspec.to_builtins(line)) + b"\n")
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
