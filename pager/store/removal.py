"""Forgetting: choosing what a back end must erase, so that nothing is left of a conversation or of a text."""

import json
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from msgspec.structs import replace

from pager.core.formatting import SHORT_ID
from pager.core.history import Block, Kind
from pager.dialects import rawjson
from pager.dialects.base import Dialect
from pager.dialects.known import Dialects
from pager.engine.pages.forgotten import Forgotten
from pager.engine.pages.handles import handle_of
from pager.engine.plan.plan import Change
from pager.store.messages import MessageRecord
from pager.store.storage import Storage
from pager.store.tables import PREFIX, Erasure, prefix
from pager.store.transaction import Transaction
from pager.store.turns import FileNote, Turn

_INDEXES = ("filters", "indexed", "segments")  # with the postings. They are made again from what is left


@dataclass
class _Found:
    """Where one conversation has the text."""

    dialect: Dialect
    blocks: list[Block] = field(default_factory=list)  # of its messages
    quoted: set[str] = field(default_factory=set)  # the pages and tools under whose names its plans have it

    @property
    def names(self) -> set[str | bytes]:
        """What goes of its messages. A page goes whole, so its blocks are named by their id."""
        return set(map(_name, self.blocks))

    @property
    def ids(self) -> set[str]:
        """The ids of the pages that go."""
        return {block.call_id for block in self.blocks} - {""}

    @property
    def count(self) -> int:
        """What is only quoted counts if nothing else does, as when it came from another conversation."""
        return len(self.names) or len(self.quoted)


def forget_conversations(storage: Storage, conversations: Collection[str]) -> None:
    """Erase these conversations whole."""
    storage.erase(lambda _: Erasure(conversations))


def forget_text(storage: Storage, dialects: Dialects, text: str) -> dict[str, int]:
    """Erase every page and other block that contains `text`, and end the plans that quote them or it.

    Returns how many there were, by conversation. Rows keep their keys, so a client that sends the same history again
    does not put the text back.
    """
    counts: dict[str, int] = {}

    def choose(transaction: Transaction) -> Erasure:
        found, erasure = _find(transaction, dialects, text), Erasure()
        for conversation, places in found.items():
            counts[conversation] = places.count
            _erase_pages(transaction, conversation, places, erasure)
        _erase_derived(transaction, found, erasure)
        return erasure

    storage.erase(choose)
    return counts


def count_text(transaction: Transaction, dialects: Dialects, text: str) -> dict[str, int]:
    """The counts that `forget_text` would return."""
    return {conversation: found.count for conversation, found in _find(transaction, dialects, text).items()}


def _find(transaction: Transaction, dialects: Dialects, text: str) -> dict[str, _Found]:
    if not text:
        raise ValueError("every page contains the empty text")

    def dialect_of(conversation: str) -> Dialect:
        return transaction.dialect(conversation, dialects) or dialects.all[0]

    found: dict[str, _Found] = {}
    for key, message in transaction.tables.scan("messages", MessageRecord):
        for wire in message.blocks:
            if any(text in string for string in rawjson.strings(wire)):
                places = found.setdefault(name := key[:PREFIX].hex(), _Found(dialect_of(name)))
                places.blocks.append(places.dialect.block(wire))
    # A plan may quote the text as JSON, or quote a page of which it shows only a part: that comes under its handle.
    handles = {name: [handle_of(each) for each in places.ids] for name, places in found.items()}
    anywhere = [text, json.dumps(text, ensure_ascii=False)[1:-1]]
    anywhere += [f"{handle}@{name[:SHORT_ID]}" for name in handles for handle in handles[name]]
    for key, change in transaction.tables.scan("changes", Change):
        marks = anywhere + handles.get(name := key[:PREFIX].hex(), [])
        if quoted := {owner for owner, string in change.texts() if any(mark in string for mark in marks)}:
            found.setdefault(name, _Found(dialect_of(name))).quoted |= quoted
    return found


def _erase_pages(transaction: Transaction, conversation: str, found: _Found, erasure: Erasure) -> None:
    start, dialect, names = prefix(conversation), found.dialect, found.names
    tool_calls: set[tuple[str, bytes]] = set()
    for digest, message in transaction.messages(conversation).items():
        blocks = [dialect.block(wire) for wire in message.blocks]
        going = [block for block in blocks if _name(block) in names]
        tool_calls |= {(block.call_id, block.digest) for block in going if block.kind is Kind.TOOL_CALL}
        if going:
            kept = [wire for wire, block in zip(message.blocks, blocks, strict=True) if block not in going]
            erasure.rows["messages", start + digest] = MessageRecord(message.role, kept)
    for plan, change in transaction.changes(conversation).items():
        # Also what is quoted of an erased page without the text, since a ledger line may have cut that short.
        if (erased := change.without_texts(found.ids | found.quoted, dialect)) != change:
            erasure.rows["changes", start + plan] = replace(erased, erased=True)
    before, uses = transaction.forgotten(conversation), Counter([name for name, _ in tool_calls])
    erasure.rows["forgotten", start] = Forgotten(
        blocks=before.blocks | {block.digest for block in found.blocks},
        tool_calls=before.tool_calls | {digest for name, digest in tool_calls if uses[name] == 1},
        ids=before.ids | found.ids,
    )


def _erase_derived(transaction: Transaction, found: dict[str, _Found], erasure: Erasure) -> None:
    """The indexes of these conversations, and what was noted of the files whose pages are erased."""
    tables, handles = transaction.tables, set()
    for conversation, places in found.items():
        start, names = prefix(conversation), places.names
        erasure.rows |= {(table, key): None for table in _INDEXES for key in tables.keys(table, start)}
        parts = [part for _, turn in tables.scan("turns", Turn, start) for part in turn.parts]
        handles |= {(start, part.handle) for part in parts if part.call_id in names}
    erasure.rows |= {("postings", key): None for key in tables.keys("postings") if key[-PREFIX:].hex() in found}
    for key, note in tables.scan("files", FileNote):
        if (key[-PREFIX:], note.handle) in handles:
            erasure.rows |= {("files", key): None, ("faults", key): None}


def _name(block: Block) -> str | bytes:
    return block.call_id or block.digest
