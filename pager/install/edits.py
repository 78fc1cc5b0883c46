"""Changes to the user's files, each of which only adds text, and the record by which they are undone.

No copy of a file is kept: it may hold a credential, and would be stale by the time of `uninstall`.
"""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from pager.core.errors import UserError
from pager.home.folder import write_private
from pager.install import status_line
from pager.launch import jsonc

FORMAT = 1
_NO_SETTINGS = "{\n}\n"


class Edit(msgspec.Struct, frozen=True, kw_only=True):
    """With a key, a member of a JSON file. Without, a line at the end of a shell's start-up file."""

    path: str
    key: str = ""
    value: str
    purpose: str
    made: tuple[str, ...] = ()  # the file and those of its folders that did not exist, innermost first
    padded: bool = False  # the file was empty of settings, or its last line had no end

    @property
    def shown(self) -> str:
        value = status_line.member(self.value) if self.is_status_line else self.value
        return f'"{self.key}": {json.dumps(value, ensure_ascii=False)}' if self.key else self.value

    @property
    def is_status_line(self) -> bool:
        """Its value is then our script, which the user's own command may follow."""
        return self.key == status_line.KEY

    @property
    def place(self) -> tuple[str, str]:
        return self.path, self.key

    def is_applied(self) -> bool:
        text = read(Path(self.path))
        return self._without(text) != text

    def prepared(self) -> "Edit":
        """With what `undo` will need to know of the file as it is now."""
        path, text = Path(self.path), read(Path(self.path))
        made = tuple(str(each) for each in (path, *path.parents) if not os.path.lexists(each))
        padded = not text.strip() if self.key else bool(text) and not text.endswith("\n")
        return msgspec.structs.replace(self, made=made, padded=padded)

    def apply(self) -> None:
        text = read(Path(self.path))
        settings = text + _NO_SETTINGS if self.padded else text
        if self.is_status_line:
            _write(Path(self.path), status_line.added(settings, self.value))
        elif self.key:
            _write(Path(self.path), jsonc.add(settings, self.key, self.value))
        else:
            _write(Path(self.path), f"{text}\n{self.value}\n" if self.padded else f"{text}{self.value}\n")

    def undo(self) -> None:
        path, text = Path(self.path), read(Path(self.path))
        if (rest := self._without(text)) == text:
            return
        if rest or self.path not in self.made:
            _write(path, rest)
            return
        with changing(path):
            path.unlink()
        with suppress(OSError):  # something else is in it now
            for folder in self.made[1:]:
                Path(folder).rmdir()

    def _without(self, text: str) -> str:
        if self.key:
            rest = (
                status_line.removed(text, self.value)
                if self.is_status_line
                else jsonc.remove(text, self.key, self.value)
            )
            return rest.removesuffix(_NO_SETTINGS) if self.padded and rest != text else rest
        before, line, after = text.rpartition(self.value)
        if not line or after[:1] not in ("", "\n") or before[-1:] not in ("", "\n"):
            return text
        return (before.removesuffix("\n") if self.padded and not after[1:] else before) + after[1:]


class _Record(msgspec.Struct):
    format: int
    edits: list[Edit]


def recorded(folder: Path) -> list[Edit]:
    path = folder / "installed.json"
    try:
        record = msgspec.json.decode(read(path).encode(errors="replace"), type=_Record) if path.exists() else None
    except msgspec.DecodeError as error:
        raise UserError(
            f"{path} is damaged. Remove the lines that name {folder} from your settings, and then it."
        ) from error
    if record and record.format > FORMAT:
        raise UserError(f"{path} was written by a newer ctxpager. Upgrade ctxpager.")
    return record.edits if record else []


def record(folder: Path, edits: list[Edit]) -> None:
    with changing(folder):
        write_private(folder / "installed.json", msgspec.json.encode(_Record(FORMAT, edits)))


def read(path: Path) -> str:
    with changing(path):
        return path.read_bytes().decode(errors="surrogateescape") if path.exists() else ""


@contextmanager
def changing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"Can't change {path}: {error.strerror}. Mend that, and run this again.") from error


def _write(path: Path, text: str) -> None:
    """Through any link, as people keep their dotfiles, and with the file's mode."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.ctxpager")
    with changing(path):
        write_private(draft, text.encode(errors="surrogateescape"))
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
