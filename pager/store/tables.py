"""The store's format: which tables there are, and what their keys and values hold.

    table           key                          value
    heads           a history's key              Head
    lanes           a session's and agent's key  Latest
    meta            a name                       the store's clock; the file's size when it was last packed
    upstreams       an address's and model's key Upstream
    conversations   conversation                 Conversation
    touched         conversation                 its last use, by the store's clock
    torn            conversation                 true: salvage found gaps, which later requests may fill
    changes         conversation + plan id       Change, compressed
    links           conversation + head          the parent's head and the message's digest
    messages        conversation + digest        StoredMessage, compressed
    events          conversation + time + salt   Event
    summaries       conversation                 Summary of its events. `meta` has two for requests that are in none
    pins            conversation                 the handles of the pages that the user pinned
    tools           conversation + its start     ToolUsage, compressed

Those of turn records and their index are listed in pager/store/turns.py.

All share one tree, in which a key starts with its table's letter: a small one if a conversation comes next. Values
are MessagePack, in frames. A reader ignores fields that it doesn't know and copies tables that it doesn't know, so
adding either needs no new format.
"""

import heapq
import json
import re
import secrets
import struct
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any, NamedTuple, cast

import lmdb
import msgspec
import zstandard

from pager.core.events import Event
from pager.core.history import Link, Role
from pager.engine.plan.plan import Change, Plan
from pager.engine.state.records import Conversation, Head, Latest, StoredMessage, stored
from pager.engine.state.tool_usage import ToolUsage
from pager.store.lmdb.frames import Damaged, Frame, Row, unpack
from pager.store.summaries import Summary

LETTERS = {
    "heads": b"H",
    "lanes": b"L",
    "meta": b"M",
    "upstreams": b"U",
    "conversations": b"c",
    "touched": b"t",
    "torn": b"x",
    "changes": b"p",
    "links": b"l",
    "messages": b"m",
    "events": b"e",
    "summaries": b"s",
    "pins": b"k",
    "tools": b"u",
    "journals": b"j",
    "turns": b"r",
    "segments": b"d",
    "postings": b"I",
    "files": b"F",
    "faults": b"G",
}
UNTOUCHED, SHADOW = b"untouched", b"shadow"
PREFIX = 8  # bytes in a conversation's id
_COMPRESSED = (LETTERS["changes"], LETTERS["messages"], LETTERS["tools"])
_BY_PROJECT = (LETTERS["postings"], LETTERS["files"], LETTERS["faults"])  # their keys end with the conversation
_SURROGATE = re.compile("[\ud800-\udfff]")


class LinkRecord(NamedTuple):
    parent: bytes
    message: bytes


class MessageRecord(NamedTuple):
    role: Role
    blocks: list[bytes]


def prefix(conversation: str) -> bytes:
    return bytes.fromhex(conversation)


class Tables:
    """One transaction."""

    def __init__(self, transaction: lmdb.Transaction, serial: int = 0) -> None:
        self._transaction = transaction
        self._serial = serial

    def get[T](self, table: str, key: bytes, kind: type[T]) -> T | None:
        value = self._transaction.get(key := LETTERS[table] + key)
        return None if value is None else decode((key, bytes(value)), kind)

    def put(self, table: str, key: bytes, value: object) -> None:
        self._transaction.put(*new_row(LETTERS[table] + key, value, self._serial))

    def has(self, table: str, key: bytes) -> bool:
        return bool(self._transaction.cursor().set_key(LETTERS[table] + key))

    def scan[T](self, table: str, kind: type[T], start: bytes = b"") -> Iterator[tuple[bytes, T]]:
        """The keys that begin with `start`, and their values."""
        return ((row[0][1:], decode(row, kind)) for row in self.rows(LETTERS[table] + start))

    def rows(self, start: bytes = b"") -> Iterator[Row]:
        """As they are stored, with their table's letter."""
        cursor = self._transaction.cursor()
        rows = cast(Iterator[Row], iter(cursor) if cursor.set_range(start) else iter(()))
        return takewhile(lambda row: row[0].startswith(start), rows) if start else rows

    def head(self, key: bytes) -> Head | None:
        return self.get("heads", key, Head)

    def latest(self, lane: bytes) -> Latest | None:
        return self.get("lanes", lane, Latest)

    def conversation(self, conversation: str) -> Conversation | None:
        return self.get("conversations", prefix(conversation), Conversation)

    def change(self, conversation: str, plan: bytes) -> Change | None:
        return self.get("changes", prefix(conversation) + plan, Change)

    def history(self, conversation: str, head: bytes) -> list[StoredMessage]:
        start = prefix(conversation)
        messages: list[StoredMessage] = []
        while link := self.get("links", start + head, LinkRecord):
            if message := self.get("messages", start + link.message, MessageRecord):
                messages.append(message)
            head = link.parent
        return messages[::-1]

    def tool_use(self, conversation: str) -> ToolUsage | None:
        return next((use for _, use in self.scan("tools", ToolUsage, prefix(conversation))), None)

    def tool_uses(self, most: int) -> list[ToolUsage]:
        newest = heapq.nlargest(most, self.rows(LETTERS["tools"]), key=lambda row: row[0][1 + PREFIX :])
        return [decode(row, ToolUsage) for row in newest]

    def add_tool_use(self, use: ToolUsage) -> None:
        self.put("tools", prefix(use.conversation) + struct.pack(">d", use.started), use)

    def add_head(self, key: bytes, head: Head) -> Head:
        """Returns the one that won."""
        first = self.head(key)
        if first and not first.yields_to(head):
            return first
        self.put("heads", key, head)
        return head

    def add_plan(self, conversation: str, plan: Plan) -> None:
        torn = self.has("torn", prefix(conversation))
        for plan_id, change in reversed(plan.changes.items()):
            if not self.has("changes", key := prefix(conversation) + plan_id):
                self.put("changes", key, change)
            elif not torn:
                break

    def add_history(self, conversation: str, history: Sequence[Link]) -> None:
        start = prefix(conversation)
        torn = self.has("torn", start)
        for link in reversed(history):
            if not self.has("links", start + link.head):
                self.put("links", start + link.head, (link.parent, link.message.digest))
            elif not torn:
                break
            if not self.has("messages", start + link.message.digest):
                self.put("messages", start + link.message.digest, stored(link.message))

    def add_event(self, event: Event, now: float) -> None:
        start = prefix(event.conversation)
        table, key = ("meta", SHADOW) if event.shadow else ("summaries", start) if start else ("meta", UNTOUCHED)
        summary = self.get(table, key, Summary) or Summary()
        summary.add(event, now)
        self.put(table, key, summary)
        if start:
            self.put("events", start + struct.pack(">d", event.time) + secrets.token_bytes(3), event)

    def pinned(self, conversation: str) -> list[str]:
        return self.get("pins", prefix(conversation), list[str]) or []


def new_row(key: bytes, value: object, serial: int = 0) -> Row:
    data = _encode(value)
    return key, Frame(serial, key, zstandard.compress(data) if key[:1] in _COMPRESSED else data).pack()


def owner(row: Row) -> str:
    """The conversation that a row belongs to; empty if to none."""
    letter = row[0][:1]
    if letter == LETTERS["heads"]:
        return decode(row, Head).conversation
    if letter == LETTERS["lanes"]:
        return decode(row, Latest).conversation
    if letter in _BY_PROJECT:
        return row[0][-PREFIX:].hex()
    return row[0][1 : 1 + PREFIX].hex() if letter.islower() else ""


def decode[T](row: Row, kind: type[T]) -> T:
    data = unpack(*row).payload
    try:
        return msgspec.msgpack.decode(zstandard.decompress(data) if row[0][:1] in _COMPRESSED else data, type=kind)
    except (msgspec.DecodeError, zstandard.ZstdError, UnicodeError) as error:
        raise Damaged("a record can't be decoded") from error


def _encode(value: Any) -> bytes:
    try:
        return msgspec.msgpack.encode(value)
    except UnicodeEncodeError:  # a client's name for a model or a session may hold half a character
        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False)
        return msgspec.msgpack.encode(msgspec.json.decode(_SURROGATE.sub("\ufffd", text), type=type(value)))
