"""How the tables lie in LMDB's one tree.

A key is a user's scope, a table's letter, and the key in that table. The letter is a small one if a conversation comes
next, by which a release can expire the rows of tables that it doesn't know. The scope is empty for the home's own
user, and else "@" with a digest of the user's name. Values are in frames.
"""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple, cast

import lmdb

from pager.core.cache import DAY
from pager.core.history import digest
from pager.store.lmdb.frames import Frame, Row, unpack
from pager.store.rows import owner_of
from pager.store.tables import Tables, decode, encode

LETTERS = {
    "heads": b"H",
    "lanes": b"L",
    "meta": b"M",
    "upstreams": b"U",
    "users": b"N",
    "off": b"O",
    "edited": b"E",
    "conversations": b"c",
    "touched": b"t",
    "torn": b"x",
    "changes": b"p",
    "links": b"l",
    "messages": b"m",
    "events": b"e",
    "summaries": b"s",
    "pins": b"k",
    "forgotten": b"f",
    "tools": b"u",
    "filters": b"g",
    "indexed": b"i",
    "journals": b"j",
    "projects": b"w",
    "turns": b"r",
    "segments": b"d",
    "postings": b"I",
    "files": b"F",
    "faults": b"G",
}
_TABLES = {letter: table for table, letter in LETTERS.items()}
_TICKS = (1e-6, 7 * DAY)  # the least and the most by which the store's clock advances at one write
_SCOPED, _SCOPE = b"@", 9  # how a scope begins, and its bytes


class Place(NamedTuple):
    """The parts of a key in the tree."""

    scope: bytes
    letter: bytes
    key: bytes

    @classmethod
    def of(cls, row: Row) -> "Place":
        """The parts of a row's key."""
        raw, start = row[0], _SCOPE if row[0].startswith(_SCOPED) else 0
        return cls(raw[:start], raw[start : start + 1], raw[start + 1 :])

    @property
    def table(self) -> str:
        """Its table's name. Empty for one of a later release."""
        return _TABLES.get(self.letter, "")


class LmdbTables(Tables):
    """One user's tables in one LMDB transaction."""

    def __init__(self, transaction: lmdb.Transaction, serial: int = 0, scope: bytes = b"") -> None:
        self._transaction, self._serial, self.scope = transaction, serial, scope

    def advance_clock(self, now: float) -> float:
        """It never runs back or leaps, so a wrong system time can't expire everything."""
        common = self.within(b"")
        clock, seen = common.get("meta", b"clock", tuple[float, float]) or (0.0, now)
        clock += min(max(now - seen, _TICKS[0]), _TICKS[1])
        common.put("meta", b"clock", (clock, now))
        return clock

    def within(self, scope: bytes) -> "LmdbTables":
        """The same transaction, for the user with this scope."""
        return LmdbTables(self._transaction, self._serial, scope)

    def scopes(self) -> list[bytes]:
        """The scopes of all users."""
        scopes, cursor, after = [b""], self._transaction.cursor(), _SCOPED
        while cursor.set_range(after) and (key := bytes(cursor.key())).startswith(_SCOPED):
            scopes.append(key[:_SCOPE])
            after = scopes[-1] + b"\xff"
        return scopes

    def fetch(self, table: str, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        start, found = self.scope + LETTERS[table], {}
        for key in keys:
            if (value := self._transaction.get(start + key)) is not None:
                found[key] = unpack(start + key, bytes(value)).payload
        return found

    def existing(self, table: str, keys: Iterable[bytes]) -> set[bytes]:
        start, cursor = self.scope + LETTERS[table], self._transaction.cursor()
        return {key for key in keys if cursor.set_key(start + key)}

    def keys(self, table: str, start: bytes = b"") -> Iterator[bytes]:
        skipped, start, cursor = len(self.scope) + 1, self.scope + LETTERS[table] + start, self._transaction.cursor()
        if cursor.set_range(start):
            found = cast(Iterator[bytes], cursor.iternext(values=False))
            yield from (key[skipped:] for key in takewhile(lambda key: key.startswith(start), found))

    def payloads(self, table: str, start: bytes = b"", containing: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        skipped = len(self.scope) + 1
        for key, frame in self.rows(self.scope + LETTERS[table] + start):
            if containing in frame:
                yield key[skipped:], unpack(key, frame).payload

    def store(self, table: str, key: bytes, payload: bytes) -> None:
        key = self.scope + LETTERS[table] + key
        self._transaction.put(key, Frame(self._serial, key, payload).pack())

    def rows(self, start: bytes = b"") -> Iterator[Row]:
        """The rows of the whole tree as they are stored, whoever's they are, or those that begin with `start`."""
        cursor = self._transaction.cursor()
        rows = cast(Iterator[Row], iter(cursor) if cursor.set_range(start) else iter(()))
        return takewhile(lambda row: row[0].startswith(start), rows) if start else rows


def scope_of(user: str) -> bytes:
    """How the keys of a user begin."""
    return _SCOPED + digest("user", user)[: _SCOPE - 1] if user else b""


def new_row(scope: bytes, table: str, key: bytes, value: object) -> Row:
    """A row for a new generation of the file."""
    key = scope + LETTERS[table] + key
    return key, Frame(0, key, encode(table, value)).pack()


def value_of[T](row: Row, kind: type[T]) -> T:
    """The value in a row."""
    return decode(Place.of(row).table, unpack(*row).payload, kind)


def owner(row: Row) -> str:
    """The conversation that a row belongs to, after its user's scope, in hexadecimal. Empty if it belongs to none."""
    place = Place.of(row)
    if not place.table and not place.letter.islower():
        return ""
    conversation = owner_of(place.table, place.key, lambda: unpack(*row).payload)
    return (place.scope + conversation).hex() if conversation else ""


def without(rows: Iterable[Row], owners: set[str]) -> Iterator[Row]:
    """The rows that belong to none of these."""
    for row in rows:
        unpack(*row)  # a damaged key would hide whose row it is
        if not owners or owner(row) not in owners:
            yield row
