"""Copying one store into another. It can be run again, and changes nothing that the target already has."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import partial
from itertools import batched
from time import time

from pager.store.rows import owner_of
from pager.store.storage import Storage
from pager.store.tables import TABLES
from pager.store.transaction import Transaction

_BATCH = 200  # rows in one transaction, which a running proxy may have to wait for
_LAST = ("lanes", "heads")  # they lead a request to a plan, whose pages must be there by then
_NOT_COPIED = ("meta", "users", "off", "touched", "indexed")  # they describe the store, or go by its own clock
_COPIED = (*[table for table in TABLES if table not in (*_LAST, *_NOT_COPIED)], *_LAST)

type _Place = tuple[str, bytes]


def copy_part(source: Storage, target: Storage) -> tuple[int, int]:
    """Copy one user's part. Returns how many conversations were copied, and how many the target had already."""
    places = source.read(_places_by_conversation)
    present = target.read(lambda transaction: transaction.tables.existing("touched", places))
    for conversation in places.keys() - present:
        for batch in batched(places[conversation], _BATCH):
            rows = source.read(partial(_fetch, batch))
            target.write(partial(_add, rows))
        # Only this marks it as whole, so that a copy that was interrupted is taken up again.
        names = [conversation.hex()] if conversation else []
        target.write(partial(Transaction.touch, conversations=names, now=time()), durable=True)
    return len(places.keys() - present - {b""}), len(present)


def copy_users(source: Storage, target: Storage) -> None:
    """Copy the records of those users whom the target lacks, so that their tokens work there."""
    rows = source.read(lambda transaction: {("users", key): row for key, row in transaction.tables.payloads("users")})
    target.write(partial(_add, rows), durable=True)


def _places_by_conversation(transaction: Transaction) -> dict[bytes, list[_Place]]:
    places = defaultdict(list)
    for table in _COPIED:
        for key in transaction.tables.keys(table):
            places[owner_of(table, key, partial(_payload, transaction, table, key))].append((table, key))
    return places


def _payload(transaction: Transaction, table: str, key: bytes) -> bytes:
    return transaction.tables.fetch(table, [key])[key]


def _by_table(places: Collection[_Place]) -> Iterator[tuple[str, list[bytes]]]:
    for table in dict.fromkeys([table for table, _ in places]):
        yield table, [key for other, key in places if other == table]


def _fetch(places: tuple[_Place, ...], transaction: Transaction) -> dict[_Place, bytes]:
    found = {table: transaction.tables.fetch(table, keys) for table, keys in _by_table(places)}
    return {(table, key): payload for table, rows in found.items() for key, payload in rows.items()}


def _add(rows: dict[_Place, bytes], transaction: Transaction) -> None:
    for table, keys in _by_table(rows):
        for key in set(keys) - transaction.tables.existing(table, keys):
            transaction.tables.store(table, key, rows[table, key])
