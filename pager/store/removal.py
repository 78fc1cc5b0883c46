"""Forgetting: choosing what a back end must erase, so that nothing is left of a conversation or of a text."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from msgspec.structs import replace

from pager.core.history import Block
from pager.dialects import rawjson
from pager.dialects.base import Dialect
from pager.dialects.known import Dialects
from pager.engine.pages.forgotten import Forgotten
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
    wires: defaultdict[str, list[bytes]] = defaultdict(list)
    quoted: defaultdict[str, set[str]] = defaultdict(set)
    for key, message in transaction.tables.scan("messages", MessageRecord):
        for wire in message.blocks:
            if any(text in string for string in rawjson.strings(wire)):
                wires[key[:PREFIX].hex()].append(wire)
    for key, change in transaction.tables.scan("changes", Change):
        for name, string in change.texts():
            if text in string:
                quoted[key[:PREFIX].hex()].add(name)
    found = {}
    for conversation in sorted({*wires, *quoted}):
        dialect = transaction.dialect(conversation, dialects) or dialects.all[0]
        found[conversation] = _Found(dialect, [*map(dialect.block, wires[conversation])], quoted[conversation])
    return found


def _erase_pages(transaction: Transaction, conversation: str, found: _Found, erasure: Erasure) -> None:
    start, dialect, names = prefix(conversation), found.dialect, found.names
    for digest, message in transaction.messages(conversation).items():
        kept = [wire for wire in message.blocks if _name(dialect.block(wire)) not in names]
        if kept != message.blocks:
            erasure.rows["messages", start + digest] = MessageRecord(message.role, kept)
    ids = {block.call_id for block in found.blocks} - {""}
    for plan, change in transaction.changes(conversation).items():
        # Also what is quoted of an erased page without the text, since a ledger line may have cut that short.
        if (erased := change.without_texts(ids | found.quoted, dialect)) != change:
            erasure.rows["changes", start + plan] = replace(erased, erased=True)
    before = transaction.forgotten(conversation)
    digests = {block.digest for block in found.blocks}
    erasure.rows["forgotten", start] = Forgotten(before.blocks | digests, before.ids | ids)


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
