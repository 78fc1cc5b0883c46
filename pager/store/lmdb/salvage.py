"""Verifying a store, and saving all that is whole in a damaged one. LMDB is not trusted with a damaged file."""

import heapq
import mmap
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import lmdb
import msgspec

from pager.store.lmdb.database import DAMAGE, reason, write_generation
from pager.store.lmdb.folder import DAMAGED, Folder
from pager.store.lmdb.frames import Row, carve, unpack
from pager.store.lmdb.rows import LETTERS, LmdbTables, Place, new_row, owner, value_of
from pager.store.rows import needed_by
from pager.store.storage import COMMAND_PATIENCE, Report
from pager.store.tables import PREFIX


def check(folder: Folder) -> Report:
    """Verify a store, and salvage it if it is damaged. Else it writes nothing. This process must not have it open."""
    if not folder.newest():
        return Report()
    with folder.locked(COMMAND_PATIENCE):
        number = newest.number if (newest := folder.newest()) else 0
        path = folder.path_of(number)
        if not (damage := _damage_to_tree(path)):
            try:
                with closing(lmdb.open(str(path), subdir=False, readonly=True, lock=False)) as env, env.begin() as read:
                    return _Survey(LmdbTables(read).rows()).report(folder.size())
            except DAMAGE as error:
                damage = reason(error)
        return msgspec.structs.replace(salvage(folder, number) or Report(), damage=damage)


def salvage(folder: Folder, number: int) -> Report | None:
    """Replace a generation by all that is whole in it. None if it has been replaced meanwhile."""
    with folder.locked(COMMAND_PATIENCE):
        newest = folder.newest()
        if not newest or newest.number != number:
            return None
        path, kept = folder.path_of(number), folder.path / f"{DAMAGED}.new"
        kept.unlink(missing_ok=True)
        with suppress(OSError):  # not every file system has hard links
            os.link(path, kept)
        try:
            with _mapped(path) as data:
                survey = _Survey(carve(data))
                write_generation(folder, heapq.merge(carve(data), survey.marks()))
            with suppress(FileNotFoundError):
                kept.replace(folder.path / DAMAGED)
        finally:
            kept.unlink(missing_ok=True)
        return survey.report(folder.size())


def _damage_to_tree(path: Path) -> str:
    from lmdb import verify

    try:
        problems = verify.verify(str(path), subdir=False)  # type: ignore[no-untyped-call]
    except verify.VerifyError as error:
        return str(error)
    return str(problems[0]) if problems else ""


class _Survey:
    """Which rows there are, and which of those that they refer to are missing."""

    def __init__(self, rows: Iterator[Row]) -> None:
        self._present: set[bytes] = set()
        self._owners: set[str] = set()
        self._messages, self._clock = 0, 0.0
        needed: set[Place] = set()
        for row in rows:
            self._present.add(row[0])
            self._owners.add(owner(row))
            needed.update(_references(row))
            if Place.of(row).table == "messages":
                self._messages += 1
            elif row[0] == LETTERS["meta"] + b"clock":
                self._clock, _ = value_of(row, tuple[float, float])
        self._owners.discard("")
        self._torn = {(place.scope, place.key[:PREFIX]) for place in needed if b"".join(place) not in self._present}

    def report(self, size: int) -> Report:
        incomplete = sorted([conversation.hex() for _, conversation in self._torn])
        return Report(size, len(self._owners), self._messages, len(self._present), incomplete=incomplete)

    def marks(self) -> list[Row]:
        """The marks of torn conversations, and a last use for each that has lost it, or it would never expire."""
        owners = [bytes.fromhex(name) for name in self._owners]
        rows = [new_row(name[:-PREFIX], "touched", name[-PREFIX:], self._clock) for name in owners]
        rows += [new_row(scope, "torn", conversation, True) for scope, conversation in self._torn]
        return sorted([row for row in rows if row[0] not in self._present])


def _references(row: Row) -> list[Place]:
    place = Place.of(row)
    needed = needed_by(place.table, place.key, unpack(*row).payload)
    return [Place(place.scope, LETTERS[table], key) for table, key in needed]


@contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap | bytes]:
    with path.open("rb") as file:
        if not path.stat().st_size:
            yield b""
            return
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield data
