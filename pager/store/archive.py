"""The archive: each conversation that expires, as a file of JSON Lines compressed with gzip.

The first line is a `Header`. Each other line is an `Entry`: a message as it was on the wire, after the message that it
follows. A conversation that was rewound or compacted has several histories, which share their beginnings.
"""

import gzip
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from pager.core.history import Role
from pager.dialects import rawjson
from pager.dialects.known import DIALECTS
from pager.engine.state.records import Conversation
from pager.home.folder import private_directory, users_folder, write_private
from pager.store.failures import StoreFailure
from pager.store.messages import LinkRecord
from pager.store.transaction import Transaction

FORMAT = 1
MARK = "ctxpager_archive"
_SUFFIX = ".jsonl.gz"


class Unarchived(StoreFailure):
    """A conversation could not be written to the archive, so it stays in the store."""


class Header(msgspec.Struct):
    """Which conversation a file holds."""

    format: int = msgspec.field(name=MARK)
    conversation: str
    dialect: str
    started: float
    used: float
    session: str
    agent: str
    project: str


class Call(msgspec.Struct):
    """A request that the API answered."""

    time: float
    model: str


class Entry(msgspec.Struct, omit_defaults=True):
    """One message."""

    role: Role
    content: list[msgspec.Raw]
    head: str = ""  # of the history that ends with it. Empty for a message that is in none
    parent: str = ""
    call: Call | None = None  # the last that was made with that history


class Archived(NamedTuple):
    """One file of an archive."""

    path: Path
    conversation: Conversation


def write(archive: Path, user: str, transaction: Transaction, name: str) -> None:
    """Write a conversation that is about to expire. The file is on the disk when this returns."""
    if not (entries := list(_entries(transaction, name))):
        return
    about = transaction.conversation(name) or Conversation(name, 0, 0)
    dialect = transaction.dialect(name, DIALECTS) or DIALECTS.all[0]
    header = Header(FORMAT, name, dialect.name, about.started, about.used, about.session, about.agent, about.project)
    # One that was resumed can expire again, with other histories.
    version = zlib.crc32("".join([entry.head for entry in entries]).encode())
    try:
        private_directory(archive)
        _save(users_folder(archive, user) / f"{name}-{version:08x}{_SUFFIX}", header, entries)
    except OSError as error:
        reason = f"nothing expires, because the archive in {archive} can't be written ({error.strerror})"
        raise Unarchived(f"Mend this, or change `store.archive`: {reason}.", reason) from error


def folders(transaction: Transaction) -> list[Path]:
    """Every archive that this store has written to, so that `forget` misses none."""
    return [Path(folder) for folder in transaction.tables.get("meta", b"archives", list[str]) or ()]


def note_folder(transaction: Transaction, archive: Path) -> None:
    """Record an archive, before anything is written to it."""
    if archive not in (known := folders(transaction)):
        transaction.tables.put("meta", b"archives", [str(folder) for folder in (*known, archive)])


def files(archives: Iterable[Path], user: str) -> Iterator[Archived]:
    """A user's files in these archives."""
    for archive in archives:
        for path in sorted(users_folder(archive, user).glob(f"*{_SUFFIX}")):
            header, _ = _load(path, with_entries=False)
            fields = header.started, header.used, header.session, header.agent, header.project
            yield Archived(path, Conversation(header.conversation, *fields))


def forget_text(path: Path, text: str, *, only_count: bool = False) -> int:
    """Erase each page and other block of a file that contains `text`, and return how many there were."""
    header, entries = _load(path)
    dialect = DIALECTS.named(header.dialect)

    def name_of(wire: msgspec.Raw) -> str | bytes:
        block = dialect.block(bytes(wire))
        return block.call_id or block.digest

    wires = [wire for entry in entries for wire in entry.content]
    going = {name_of(wire) for wire in wires if any(text in string for string in rawjson.strings(bytes(wire)))}
    if going and not only_count:
        for entry in entries:
            entry.content = [wire for wire in entry.content if name_of(wire) not in going]
        with _changing(path):
            _save(path, header, entries)
    return len(going)


def remove(path: Path) -> None:
    """Delete a file of an archive."""
    with _changing(path):
        path.unlink(missing_ok=True)


@contextmanager
def _changing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreFailure(
            f"Can't erase from {path}: {error.strerror}. Mend that and try again.", str(error)
        ) from error


def _entries(transaction: Transaction, name: str) -> Iterator[Entry]:
    links, messages = transaction.links(name), transaction.messages(name)
    answered = [event for event in transaction.events(name) if event.status == 200 and not event.counting]
    calls = {event.head: Call(event.time, event.model) for event in answered}

    def entry(digest: bytes, head: str = "", parent: str = "") -> Entry:
        role, blocks = messages[digest]
        return Entry(role, [_on_one_line(wire) for wire in blocks], head, parent, calls.get(head))

    for head in _parents_first(links):
        if links[head].message in messages:
            yield entry(links[head].message, head.hex(), links[head].parent.hex())
    # No request has the last answer of a history, but the turn records do.
    unlinked = messages.keys() - {link.message for link in links.values()}
    continued = {link.parent.hex() for link in links.values()}  # a client may send an answer back in other bytes
    journal = transaction.turns.journal(name)
    turns = [(name, number) for number, _ in enumerate(journal.sizes, 1)] if journal else []
    for part in transaction.turns.parts(turns):
        earlier = [event for event in answered if event.time <= part.time] if part.message in unlinked else []
        if earlier and part.kind == "answer" and earlier[-1].head not in continued:
            unlinked.remove(part.message)
            yield entry(part.message, part.message.hex(), earlier[-1].head)
    yield from map(entry, sorted(unlinked))


def _parents_first(links: dict[bytes, LinkRecord]) -> Iterator[bytes]:
    children = defaultdict(list)
    for head, link in links.items():
        children[link.parent if link.parent in links else b""].append(head)
    waiting = children[b""]
    while waiting:
        yield (head := waiting.pop())
        waiting += children[head]


def _on_one_line(wire: bytes) -> msgspec.Raw:
    """With its text as `zgrep` is given it, where a client has escaped all but ASCII."""
    try:
        return msgspec.Raw(msgspec.json.encode(msgspec.json.decode(wire)))
    except (ValueError, RecursionError):  # half a character, for one. In JSON, a line break is never inside a string
        return msgspec.Raw(wire.replace(b"\n", b" ").replace(b"\r", b" "))


def _save(path: Path, header: Header, entries: list[Entry]) -> None:
    write_private(path, gzip.compress(msgspec.json.Encoder().encode_lines([header, *entries])))


def _load(path: Path, *, with_entries: bool = True) -> tuple[Header, list[Entry]]:
    try:
        with gzip.open(path) as file:
            header = msgspec.json.decode(file.readline(), type=Header)
            return header, msgspec.json.Decoder(Entry).decode_lines(file.read()) if with_entries else []
    except (OSError, EOFError, zlib.error, msgspec.DecodeError) as error:
        raise StoreFailure(f"Can't read {path}. Restore it, or move it out of the archive.", str(error)) from error
