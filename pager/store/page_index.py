"""The page index, by which `pages search` reads only the few messages that could contain what it looks for.

A conversation's messages and plans are put on *shelves*, each with a filter of its texts: see search/grams.py. The
index may be behind, since it is written later than the pages and an older release writes none. What it does not have
is then read in full, so a search is never wrong for that, and only slower.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from typing import NamedTuple

import msgspec

from pager.dialects.base import Dialect
from pager.dialects.known import Dialects
from pager.engine.plan.plan import Change
from pager.search import grams
from pager.store.messages import MessageRecord
from pager.store.storage import Storage
from pager.store.tables import PREFIX, Tables, decode, numbered, prefix
from pager.store.transaction import Transaction

_MESSAGE, _CHANGE = b"m", b"p"
_ITEM = 17  # bytes that name an item: one of those letters, and a message's digest or a plan's id
_SHELF_ITEMS = 112  # so that a shelf fills two pages of 4 KB


class Shelf(msgspec.Struct, frozen=True, array_like=True):
    """Some of a conversation's messages and changes, and the filter of their texts."""

    names: bytes  # of its items, end to end
    filter: bytes

    @property
    def items(self) -> list[bytes]:
        """The name of each."""
        return [self.names[start : start + _ITEM] for start in range(0, len(self.names), _ITEM)]


_EMPTY = Shelf(b"", b"")


class Reach(NamedTuple):
    """The state of a conversation when its index was last complete."""

    touched: float
    items: int  # by which a shelf that was lost to damage is noticed


class Suspect(NamedTuple):
    """A conversation that may contain what is looked for."""

    conversation: str
    is_behind: bool  # its index is not complete


def behind(transaction: Transaction) -> list[str]:
    """The conversations that have been used since their index was complete, the latest first."""
    reached = {key: reach.touched for key, reach in transaction.tables.scan("indexed", Reach)}
    late = [(touched, key) for key, touched in transaction.tables.scan("touched", float) if reached.get(key) != touched]
    return [key.hex() for _, key in sorted(late, reverse=True)]


def catch_up(storage: Storage, dialects: Dialects, conversation: str, *, patience: float, until: float = 0.0) -> bool:
    """Index a conversation, and return whether that is done. One shelf is filled, and more before the time `until`."""
    return Shelver(conversation, dialects).advance(storage, patience=patience, until=until)


class Shelver:
    """Indexes one conversation in many short transactions.

    To list what is due takes the longer the more there is, so the list is kept for as long as nobody else has shelved
    anything. Texts are read in the transaction that writes their filter, so nothing is indexed after it was erased.
    """

    def __init__(self, conversation: str, dialects: Dialects) -> None:
        self._conversation, self._dialects = conversation, dialects
        self._due: list[bytes] = []
        self._written: tuple[int, Shelf] | None = None  # the last shelf that this filled, and its number

    def advance(self, storage: Storage, *, patience: float, until: float = 0.0) -> bool:
        """Fill one shelf, and more before the time `until`. Returns whether nothing is left that could be indexed."""
        return storage.write(lambda transaction: self._extend(transaction, until), patience=patience)

    def _extend(self, transaction: Transaction, until: float) -> bool:
        tables, conversation = transaction.tables, self._conversation
        if not (dialect := transaction.dialect(conversation, self._dialects)):
            return True
        if (number := self._next_number(tables)) and not self._fill(transaction, dialect, number, _EMPTY, until):
            return False
        # Only a new list can tell that all is done: more may have been stored since the last was made.
        shelves = _shelves(transaction, conversation)
        self._due = _unshelved(transaction, conversation, shelves)
        total = len(self._due) + sum([len(shelf.names) // _ITEM for shelf in shelves])
        last_key = max(tables.keys("filters", prefix(conversation)), default=b"")
        number, shelf = int.from_bytes(last_key[PREFIX:]) + 1, _EMPTY
        if shelves and _has_room(shelves[-1].items, grams.Filter(shelves[-1].filter)):
            number, shelf = number - 1, shelves[-1]
        if not self._fill(transaction, dialect, number, shelf, until):
            return False
        touched = tables.get("touched", prefix(conversation), float) or 0.0
        tables.put("indexed", prefix(conversation), Reach(touched, total))
        return True

    def _next_number(self, tables: Tables) -> int:
        """That of the shelf to go on with. 0 unless the last one in the store is the last that this filled."""
        if not self._written:
            return 0
        number, shelf = self._written
        last, following = numbered(self._conversation, number), numbered(self._conversation, number + 1)
        return number + 1 if tables.get_many("filters", [last, following], Shelf) == {last: shelf} else 0

    def _fill(self, transaction: Transaction, dialect: Dialect, number: int, shelf: Shelf, until: float) -> bool:
        """Put what is due on this shelf and those after it. Returns False if the time was up before that was done."""
        due, self._written = self._due, None
        items, filter_ = shelf.items, grams.Filter(shelf.filter)
        for done, (item, text) in enumerate(_texts(transaction, dialect, self._conversation, due), 1):
            filter_.add(text)
            items.append(item)
            if done == len(due) or not _has_room(items, filter_):
                shelf = Shelf(b"".join(items), filter_.stored())
                transaction.tables.put("filters", numbered(self._conversation, number), shelf)
                if done < len(due) and time.monotonic() >= until:
                    self._due, self._written = due[due.index(item) + 1 :], (number, shelf)
                    return False
                number, items, filter_ = number + 1, [], grams.Filter()
        return True


class Search:
    """The search for one string, in any case."""

    def __init__(self, string: str, dialects: Dialects) -> None:
        self._folded, self._bits = grams.fold(string), grams.bits_of(string)
        self._dialects = dialects

    def suspects(self, transaction: Transaction, conversations: Sequence[str]) -> list[Suspect]:
        """The conversations, of these, that the index does not rule out."""
        keys, tables = [prefix(conversation) for conversation in conversations], transaction.tables
        reached, touched = tables.get_many("indexed", keys, Reach), tables.get_many("touched", keys, float)
        sizes, passed = dict.fromkeys(keys, 0), set()
        for key, shelf in tables.scan("filters", Shelf, keys[0] if len(keys) == 1 else b""):
            sizes[key[:PREFIX]] = sizes.get(key[:PREFIX], 0) + len(shelf.names) // _ITEM
            if grams.has_all(shelf.filter, self._bits):
                passed.add(key[:PREFIX])
        late = {key for key in keys if reached.get(key) != (touched.get(key), sizes[key])}
        return [Suspect(key.hex(), key in late) for key in keys if key in passed or key in late]

    def is_in(self, transaction: Transaction, conversation: str) -> bool:
        """Whether a tool call, a result or a plan of this conversation contains the string."""
        shelves = _shelves(transaction, conversation)
        items = [item for shelf in shelves if grams.has_all(shelf.filter, self._bits) for item in shelf.items]
        items += _unshelved(transaction, conversation, shelves)
        dialect = transaction.dialect(conversation, self._dialects) or self._dialects.all[0]
        return any(self._folded in grams.fold(text) for _, text in _texts(transaction, dialect, conversation, items))


def _has_room(items: Sequence[bytes], filter_: grams.Filter) -> bool:
    return len(items) < _SHELF_ITEMS and not filter_.is_full


def _shelves(transaction: Transaction, conversation: str) -> list[Shelf]:
    return [shelf for _, shelf in transaction.tables.scan("filters", Shelf, prefix(conversation))]


def _unshelved(transaction: Transaction, conversation: str, shelves: Iterable[Shelf]) -> list[bytes]:
    tables, start = transaction.tables, prefix(conversation)
    items = [_MESSAGE + key[PREFIX:] for key in tables.keys("messages", start)]
    items += [_CHANGE + key[PREFIX:] for key in tables.keys("changes", start)]
    shelved = {item for shelf in shelves for item in shelf.items}
    return [item for item in items if item not in shelved]


def _texts(
    transaction: Transaction, dialect: Dialect, name: str, items: Sequence[bytes]
) -> Iterator[tuple[bytes, str]]:
    """Each of a conversation's items with its text, which is decoded only when it is asked for."""
    tables = transaction.tables
    for batch in batched(items, _SHELF_ITEMS):
        messages = [prefix(name) + item[1:] for item in batch if item.startswith(_MESSAGE)]
        changes = [prefix(name) + item[1:] for item in batch if item.startswith(_CHANGE)]
        for key, payload in tables.fetch("messages", messages).items():
            texts = map(dialect.page_text, decode("messages", payload, MessageRecord).blocks)
            yield _MESSAGE + key[PREFIX:], "\n".join([text for text in texts if text])
        for key, payload in tables.fetch("changes", changes).items():
            yield _CHANGE + key[PREFIX:], "\n".join([text for _, text in decode("changes", payload, Change).texts()])
