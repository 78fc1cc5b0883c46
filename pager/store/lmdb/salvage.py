"""Verifying a store, and saving all that is whole in a damaged one. LMDB is not trusted with a damaged file."""

import mmap
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import lmdb
import msgspec

from pager.engine.plan.plan import Change
from pager.engine.state.records import Head
from pager.store.lmdb.database import DAMAGE, reason, write_generation
from pager.store.lmdb.folder import DAMAGED, Folder
from pager.store.lmdb.frames import Row, carve, unpack
from pager.store.tables import LETTERS, PREFIX, LinkRecord, Tables, decode, new_row, owner, prefix

_PATIENCE = 60.0


class Report(msgspec.Struct):
    bytes: int = 0
    conversations: int = 0
    messages: int = 0
    records: int = 0
    damage: str = ""  # the first that was found; the file has then been replaced by what could be saved
    incomplete: list[str] = []  # the conversations of which a message or a plan is known to be missing


def check(folder: Folder) -> Report:
    """Writes nothing unless the store is damaged. This process must not have it open."""
    if not folder.newest():
        return Report()
    with folder.locked(_PATIENCE):
        number = newest.number if (newest := folder.newest()) else 0
        path = folder.path_of(number)
        if not (damage := _damage_to_tree(path)):
            try:
                with closing(lmdb.open(str(path), subdir=False, readonly=True, lock=False)) as env, env.begin() as read:
                    return _survey(Tables(read).rows(), folder.size())
            except DAMAGE as error:
                damage = reason(error)
        return msgspec.structs.replace(salvage(folder, number) or Report(), damage=damage)


def salvage(folder: Folder, number: int) -> Report | None:
    """None if that generation has been replaced meanwhile."""
    with folder.locked(_PATIENCE):
        newest = folder.newest()
        if not newest or newest.number != number:
            return None
        path, kept = folder.path_of(number), folder.path / f"{DAMAGED}.new"
        kept.unlink(missing_ok=True)
        with suppress(OSError):  # not every file system has hard links
            os.link(path, kept)
        try:
            with _mapped(path) as data:
                report = _survey(carve(data), 0)
                write_generation(folder, _with_marks(carve(data), report.incomplete))
            with suppress(FileNotFoundError):
                kept.replace(folder.path / DAMAGED)
        finally:
            kept.unlink(missing_ok=True)
        return msgspec.structs.replace(report, bytes=folder.size())


def _damage_to_tree(path: Path) -> str:
    from lmdb import verify

    try:
        problems = verify.verify(str(path), subdir=False)  # type: ignore[no-untyped-call]
    except verify.VerifyError as error:
        return str(error)
    return str(problems[0]) if problems else ""


def _survey(rows: Iterator[Row], size: int) -> Report:
    report = Report(size)
    owners: set[str] = set()
    present: set[bytes] = set()
    needed: set[bytes] = set()
    for row in rows:
        unpack(*row)
        report.records += 1
        report.messages += row[0][:1] == LETTERS["messages"]
        owners.add(owner(row))
        present.add(row[0])
        needed.update(_references(row))
    report.conversations = len(owners - {""})
    report.incomplete = sorted({key[1 : 1 + PREFIX].hex() for key in needed - present})
    return report


def _references(row: Row) -> list[bytes]:
    letter, start = row[0][:1], row[0][1 : 1 + PREFIX]
    if letter == LETTERS["heads"]:
        head = decode(row, Head)
        start, targets = prefix(head.conversation), {"changes": head.plan}
    elif letter == LETTERS["changes"]:
        targets = {"changes": decode(row, Change).parent}
    elif letter == LETTERS["links"]:
        targets = dict(zip(("links", "messages"), decode(row, LinkRecord), strict=True))
    else:
        return []
    return [LETTERS[table] + start + key for table, key in targets.items() if key]


def _with_marks(rows: Iterator[Row], incomplete: list[str]) -> Iterator[Row]:
    """With the marks of torn conversations, and a last use for each that has lost it, or it would never expire."""
    late: dict[bytes, bytes] = {}
    clock = 0.0
    for row in rows:
        if row[0] == LETTERS["meta"] + b"clock":
            clock = decode(row, tuple[float, float])[0]
        if row[0][:1].islower() and (key := LETTERS["touched"] + prefix(owner(row))) not in late:
            late[key] = new_row(key, clock)[1]
        if row[0] < LETTERS["touched"]:
            yield row
        else:
            late[row[0]] = row[1]
    late.update(new_row(LETTERS["torn"] + prefix(name), True) for name in incomplete)
    yield from sorted(late.items())


@contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap | bytes]:
    with path.open("rb") as file:
        if not path.stat().st_size:
            yield b""
            return
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield data
