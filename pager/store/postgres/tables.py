"""One user's tables, on one connection. Each lookup is a round trip, and writes wait for the transaction's end."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from pager.store.postgres.schema import Connection, State
from pager.store.rows import owner_of
from pager.store.tables import Tables

_PAST_ANY_KEY = b"\xff" * 128
_SCANNED = 2000  # rows in one round trip
_SCANNED_MESSAGES = 200  # which are much larger
# A subquery for each key, so that the plan is the same whatever the statistics say.
_FETCH = """
    SELECT version, identity, epoch, ARRAY(
        SELECT (
            SELECT CASE WHEN %(whole)s THEN payload ELSE '' END FROM ctxpager_rows
            WHERE user_name = %(user)s AND table_name = wanted.table_name AND key = wanted.key
        )
        FROM unnest(%(tables)b::text[], %(keys)b::bytea[]) WITH ORDINALITY AS wanted (table_name, key, place)
        ORDER BY place
    )
    FROM ctxpager_state
"""
_SCAN = """
    SELECT key, CASE WHEN %(whole)s THEN payload ELSE '' END FROM ctxpager_rows
    WHERE user_name = %(user)s AND table_name = %(table)s AND key >= %(first)s AND key < %(end)s
        AND (%(containing)s = ''::bytea OR position(%(containing)s IN payload) > 0)
    ORDER BY key LIMIT %(most)s
"""
_STORE = """
    INSERT INTO ctxpager_rows (user_name, table_name, key, conversation, payload)
    SELECT %s, * FROM unnest(%b::text[], %b::bytea[], %b::bytea[], %b::bytea[])
    ON CONFLICT (user_name, table_name, key) DO UPDATE
    SET conversation = excluded.conversation, payload = excluded.payload
"""
_DELETE = """
    DELETE FROM ctxpager_rows
    WHERE user_name = %s AND (table_name, key) IN (SELECT * FROM unnest(%b::text[], %b::bytea[]))
"""

type _Place = tuple[str, bytes]


class PostgresTables(Tables):
    """One user's tables in one transaction."""

    def __init__(self, connection: Connection, user: str, on_state: Callable[[State], None], clock: float = 0) -> None:
        """`on_state` is told of the store's state whenever that is read. `clock` is the server's time."""
        self._connection, self._user, self._on_state, self._clock = connection, user, on_state, clock
        self._known: dict[_Place, bytes | None] = {}  # what has been read or written. None for a row that is absent
        self._unwritten: dict[_Place, bytes] = {}

    def advance_clock(self, now: float) -> float:
        """The replicas' clocks may differ, so it is the server's."""
        return self._clock

    def expect(self, places: Iterable[_Place]) -> None:
        if wanted := [place for place in dict.fromkeys(places) if place not in self._known]:
            self._known.update(zip(wanted, self._look_up(wanted, whole=True), strict=True))

    def fetch(self, table: str, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        places = [(table, key) for key in keys]
        self.expect(places)
        return {place[1]: payload for place in places if (payload := self._known[place]) is not None}

    def existing(self, table: str, keys: Iterable[bytes]) -> set[bytes]:
        places = [(table, key) for key in keys]
        found = {place: self._known[place] for place in places if place in self._known}
        if wanted := [place for place in places if place not in found]:
            found.update(zip(wanted, self._look_up(wanted, whole=False), strict=True))
        return {key for (_, key), payload in found.items() if payload is not None}

    def keys(self, table: str, start: bytes = b"") -> Iterator[bytes]:
        return (key for key, _ in self._scan(table, start, b"", whole=False))

    def payloads(self, table: str, start: bytes = b"", containing: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        return self._scan(table, start, containing, whole=True)

    def store(self, table: str, key: bytes, payload: bytes) -> None:
        self._known[table, key] = self._unwritten[table, key] = payload

    def send_writes(self) -> None:
        """Send all that has been stored, in one statement."""
        rows, self._unwritten = self._unwritten, {}
        if rows:
            owners = [owner_of(*place, partial(rows.__getitem__, place)) or None for place in rows]
            self._connection.execute(_STORE, (self._user, *_columns(rows), owners, list(rows.values())))

    def delete(self, places: Sequence[_Place], conversations: Sequence[bytes]) -> None:
        """Delete these rows, and all that belong to these conversations."""
        self._known.clear()
        self._connection.execute(_DELETE, (self._user, *_columns(places)))
        self._connection.execute(
            "DELETE FROM ctxpager_rows WHERE user_name = %s AND conversation = ANY(%b::bytea[])",
            (self._user, list(conversations)),
        )

    def begin_epoch(self) -> None:
        """Tell every replica that something has been erased."""
        [state] = self._connection.execute(
            "UPDATE ctxpager_state SET epoch = epoch + 1 RETURNING version, identity, epoch"
        )
        self._on_state(State(*state))

    def _look_up(self, places: Sequence[_Place], *, whole: bool) -> list[bytes | None]:
        tables, keys = _columns(places)
        values = {"user": self._user, "tables": tables, "keys": keys, "whole": whole}
        [(version, identity, epoch, payloads)] = self._connection.execute(_FETCH, values, binary=True)
        self._on_state(State(version, identity, epoch))
        return list(payloads)

    def _scan(self, table: str, start: bytes, containing: bytes, *, whole: bool) -> Iterator[tuple[bytes, bytes]]:
        self.send_writes()
        most = _SCANNED_MESSAGES if table == "messages" and whole else _SCANNED
        values: dict[str, Any] = {"user": self._user, "table": table, "first": start, "end": start + _PAST_ANY_KEY}
        values |= {"containing": containing, "whole": whole, "most": most}
        while True:
            rows = self._connection.execute(_SCAN, values, binary=True).fetchall()
            yield from rows
            if len(rows) < most:
                return
            values["first"] = rows[-1][0] + b"\0"


def _columns(places: Collection[_Place]) -> tuple[list[str], list[bytes]]:
    return [table for table, _ in places], [key for _, key in places]
