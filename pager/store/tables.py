"""The store's format: which tables there are, and what their keys and values hold.

    table           key                          value
    heads           a history's key              Head
    lanes           a session's and agent's key  Latest
    conversations   conversation                 Conversation
    touched         conversation                 its last use, by the store's clock
    changes         conversation + plan id       Change, compressed
    links           conversation + head          the parent's head and the message's digest
    messages        conversation + digest        StoredMessage, compressed
    events          conversation + time + salt   Event
    meta            a name                       the store's clock

Values are MessagePack. A reader ignores fields that it doesn't know, so adding a field or a table needs no new format.
"""

import secrets
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import lmdb
import msgspec
import zstandard

from pager.engine.memory import stored
from pager.engine.plan import Change, Plan
from pager.engine.records import Conversation, Head, Latest, StoredMessage
from pager.events import Event
from pager.history import Link, Role

FORMAT = 1
BY_CONVERSATION = ("conversations", "touched", "changes", "links", "messages", "events")
TABLES = ("meta", "heads", "lanes", *BY_CONVERSATION)


class Damaged(lmdb.Error):
    """A value that can't be read."""


def prefix(conversation: str) -> bytes:
    return bytes.fromhex(conversation)


class Tables:
    """One transaction."""

    def __init__(self, transaction: lmdb.Transaction, handles: Mapping[str, Any]) -> None:
        self._transaction = transaction
        self._handles = handles

    def get[T](self, table: str, key: bytes, kind: type[T], *, packed: bool = False) -> T | None:
        value = self._transaction.get(key, db=self._handles[table])
        return None if value is None else decode(bytes(value), kind, packed=packed)

    def put(self, table: str, key: bytes, value: object, *, packed: bool = False) -> None:
        data = msgspec.msgpack.encode(value)
        data = zstandard.ZstdCompressor(write_checksum=True).compress(data) if packed else data
        self._transaction.put(key, data, db=self._handles[table])

    def has(self, table: str, key: bytes) -> bool:
        return bool(self._transaction.cursor(self._handles[table]).set_key(key))

    def delete(self, table: str, key: bytes) -> None:
        self._transaction.delete(key, db=self._handles[table])

    def scan(self, table: str, start: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        """The keys that begin with `start`, and their values as stored."""
        cursor = self._transaction.cursor(self._handles[table])
        for key, value in cursor if cursor.set_range(start) else ():
            if not bytes(key).startswith(start):
                break
            yield bytes(key), bytes(value)

    def head(self, key: bytes) -> Head | None:
        return self.get("heads", key, Head)

    def latest(self, lane: bytes) -> Latest | None:
        return self.get("lanes", lane, Latest)

    def conversation(self, conversation: str) -> Conversation | None:
        return self.get("conversations", prefix(conversation), Conversation)

    def change(self, conversation: str, plan: bytes) -> Change | None:
        return self.get("changes", prefix(conversation) + plan, Change, packed=True)

    def history(self, conversation: str, head: bytes) -> list[StoredMessage]:
        start = prefix(conversation)
        messages: list[StoredMessage] = []
        while link := self.get("links", start + head, tuple[bytes, bytes]):
            if not (message := self.get("messages", start + link[1], tuple[Role, list[bytes]], packed=True)):
                break
            messages.append(message)
            head = link[0]
        return messages[::-1]

    def add_head(self, key: bytes, head: Head) -> Head:
        """Returns the one that won."""
        first = self.head(key)
        if first and not first.yields_to(head):
            return first
        self.put("heads", key, head)
        return head

    def add_plan(self, conversation: str, plan: Plan) -> None:
        for plan_id, change in reversed(plan.changes.items()):
            if self.has("changes", key := prefix(conversation) + plan_id):
                break
            self.put("changes", key, change, packed=True)

    def add_history(self, conversation: str, history: Sequence[Link]) -> None:
        start = prefix(conversation)
        for link in reversed(history):
            if self.has("links", start + link.head):
                break
            self.put("links", start + link.head, (link.parent, link.message.digest))
            if not self.has("messages", start + link.message.digest):
                self.put("messages", start + link.message.digest, stored(link.message), packed=True)

    def add_event(self, event: Event) -> None:
        self.put("events", prefix(event.conversation) + struct.pack(">d", event.time) + secrets.token_bytes(3), event)


def decode[T](value: bytes, kind: type[T], *, packed: bool = False) -> T:
    try:
        return msgspec.msgpack.decode(zstandard.decompress(value) if packed else value, type=kind)
    except (msgspec.DecodeError, zstandard.ZstdError, UnicodeError) as error:
        raise Damaged("a record is damaged") from error
