"""The store's format: which tables there are, and what their keys and values are.

    table           key                                        value
    heads           a history's key                            Head
    lanes           a session's and agent's key                Latest
    meta            a name                                     the store's clock; the file's size when last packed;
                                                               the archives' folders;
                                                               a Summary for each kind of request in no conversation
    users           a user's name                              User
    off             a user's name                              the conversations whose paging is off
    edited          a history's first head                     true. Only on a server: see edited.py
    upstreams       an address's and model's key               Upstream
    conversations   conversation                               Conversation
    touched         conversation                               its last use, by the store's clock
    torn            conversation                               true: salvage found gaps, which later requests may fill
    changes         conversation + plan id                     Change, compressed
    links           conversation + head                        LinkRecord
    messages        conversation + digest                      MessageRecord, compressed
    events          conversation + time + salt                 Event
    summaries       conversation                               Summary of its events
    pins            conversation                               pinned pages' handles, and pinned files' digests
    forgotten       conversation                               Forgotten
    tools           conversation + its start                   ToolUsage, compressed
    filters         conversation + number                      a Shelf of the page index
    indexed         conversation                               how far that index reaches
    journals        conversation                               Journal
    projects        conversation                               its journal's project, to list those quickly
    turns           conversation + number                      Turn
    segments        conversation + number                      Segment
    postings        project + shard + segment + conversation   four bytes for each term of each part
    files           project + file + conversation              FileNote
    faults          project + file + conversation              the time of its last fault

Every key is also under one user. Values are MessagePack. A reader ignores fields and keeps tables that it doesn't
know, so adding either needs no new format. A row that belongs to a conversation expires or is forgotten with it.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
import zstandard

from pager.store.failures import Damaged

PREFIX = 8  # bytes in a conversation's id
TABLES = (
    *("heads", "lanes", "meta", "users", "off", "edited", "upstreams", "conversations", "touched", "torn", "changes"),
    *("links", "messages", "events", "summaries", "pins", "forgotten", "tools", "filters", "indexed", "journals"),
    *("projects", "turns", "segments", "postings", "files", "faults"),
)
_COMPRESSED = ("changes", "messages", "tools")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass
class Erasure:
    """What is to be erased, all at once."""

    conversations: Collection[str] = ()  # with every row that belongs to them
    rows: dict[tuple[str, bytes], object] = field(default_factory=dict)  # new values by table and key; None deletes


class Tables(ABC):
    """One user's tables in one transaction. A back end gives the methods for bytes, and gets those for values."""

    @abstractmethod
    def advance_clock(self, now: float) -> float:
        """The time of this write by the store's own clock, which all users share. `now` is the system's."""

    def expect(self, places: Iterable[tuple[str, bytes]]) -> None:  # noqa: B027
        """Say which rows of which tables will be fetched, so that a server can give them all in one round trip."""

    @abstractmethod
    def fetch(self, table: str, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        """The payloads under those of these keys that exist, in one lookup."""

    @abstractmethod
    def existing(self, table: str, keys: Iterable[bytes]) -> set[bytes]:
        """Those of these keys that exist, in one lookup."""

    @abstractmethod
    def keys(self, table: str, start: bytes = b"") -> Iterator[bytes]:
        """The keys that begin with `start`, in order."""

    @abstractmethod
    def payloads(self, table: str, start: bytes = b"", containing: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        """The same with their payloads. Those that lack the bytes `containing` may be left out."""

    @abstractmethod
    def store(self, table: str, key: bytes, payload: bytes) -> None:
        """Write a payload. A back end may keep writes until the transaction ends, if its reads see them."""

    def get[T](self, table: str, key: bytes, kind: type[T]) -> T | None:
        """The value under one key."""
        return self.get_many(table, [key], kind).get(key)

    def get_many[T](self, table: str, keys: Iterable[bytes], kind: type[T]) -> dict[bytes, T]:
        """The values under those of these keys that exist, in one lookup."""
        return {key: decode(table, payload, kind) for key, payload in self.fetch(table, keys).items()}

    def scan[T](self, table: str, kind: type[T], start: bytes = b"") -> Iterator[tuple[bytes, T]]:
        """The keys that begin with `start`, in order, with their values."""
        return ((key, decode(table, payload, kind)) for key, payload in self.payloads(table, start))

    def put(self, table: str, key: bytes, value: object) -> None:
        """Write a value."""
        self.store(table, key, encode(table, value))


def prefix(conversation: str) -> bytes:
    """How the keys of a conversation begin."""
    return bytes.fromhex(conversation)


def numbered(conversation: str, number: int) -> bytes:
    """The key of one of a conversation's numbered rows."""
    return prefix(conversation) + number.to_bytes(4)


def encode(table: str, value: Any) -> bytes:
    """The payload for a value."""
    try:
        data = msgspec.msgpack.encode(value)
    except UnicodeEncodeError:  # a client's name for a model or a session may have half a character
        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False)
        data = msgspec.msgpack.encode(msgspec.json.decode(_SURROGATE.sub("\ufffd", text), type=type(value)))
    return zstandard.compress(data) if table in _COMPRESSED else data


def decode[T](table: str, payload: bytes, kind: type[T]) -> T:
    """The value in a payload."""
    try:
        return msgspec.msgpack.decode(zstandard.decompress(payload) if table in _COMPRESSED else payload, type=kind)
    except (msgspec.DecodeError, zstandard.ZstdError, UnicodeError) as error:
        raise Damaged("a record can't be decoded") from error
