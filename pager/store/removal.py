"""Erasing. The store is rewritten without what is to go, so none of our files holds those bytes afterwards."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from pager.dialects import rawjson
from pager.dialects.base import Dialect
from pager.dialects.known import Dialects
from pager.engine.plan.plan import Change
from pager.store.lmdb.database import Database
from pager.store.lmdb.frames import Row, unpack
from pager.store.summaries import Summary
from pager.store.tables import LETTERS, PREFIX, MessageRecord, Tables, decode, new_row, owner, prefix
from pager.store.turns import FileNote, Turn

FORGOTTEN = "(forgotten at the user's request)"
_PATIENCE = 60.0
_INDEX = (LETTERS["segments"], LETTERS["postings"])


def forget_conversations(database: Database, conversations: Collection[str]) -> None:
    database.rewrite(lambda tables: without(tables, conversations), _PATIENCE)


def forget_text(database: Database, dialects: Dialects, text: str) -> dict[str, int]:
    """Erase every page and other block that holds `text`, and end the plans that quote them.

    Returns how many there were, by conversation.
    """
    if not text:
        raise ValueError("every page holds the empty text")
    eraser = _Eraser(dialects, text)
    database.rewrite(eraser.rows, _PATIENCE)
    return eraser.counts


def holders(tables: Tables, dialects: Dialects, text: str) -> dict[str, int]:
    """What `forget_text` would return."""
    eraser = _Eraser(dialects, text)
    eraser.find(tables)
    return eraser.counts


def without(tables: Tables, conversations: Collection[str]) -> Iterator[Row]:
    for row in tables.rows():
        unpack(*row)  # a damaged key would hide whose row it is
        if owner(row) not in conversations:
            yield row


class _Eraser:
    """Records keep their keys, so a client that sends the same history again does not put the text back."""

    def __init__(self, dialects: Dialects, text: str) -> None:
        self.found: defaultdict[bytes, set[str | bytes]] = defaultdict(set)  # tool-use ids, and other blocks
        self._spoken = defaultdict[bytes, Dialect](lambda: dialects.all[0])  # by conversation
        self._dialects = dialects
        self._text = text
        self._spelt = json.dumps(text)[1:-1]

    @property
    def counts(self) -> dict[str, int]:
        return {conversation.hex(): len(found) for conversation, found in self.found.items()}

    def find(self, tables: Tables) -> None:
        self._spoken |= {key: self._dialects.at(summary.path) for key, summary in tables.scan("summaries", Summary)}
        for key, (_, blocks) in tables.scan("messages", MessageRecord):
            for wire in filter(self._holds_text, blocks):
                self.found[key[:PREFIX]].add(_name(self._spoken[key[:PREFIX]], wire))

    def rows(self, tables: Tables) -> Iterator[Row]:
        self.find(tables)
        unlearnt = self._unlearnt(tables)
        for row in tables.rows():
            key = row[0]
            if key in unlearnt or (key[:1] in _INDEX and prefix(owner(row)) in self.found):
                continue  # an index is made again from what is left
            found = self.found.get(start := key[1 : 1 + PREFIX], ())
            if key[:1] == LETTERS["messages"] and found:
                role, blocks = decode(row, MessageRecord)
                yield new_row(key, (role, [wire for wire in blocks if _name(self._spoken[start], wire) not in found]))
            elif key[:1] == LETTERS["changes"]:
                change = decode(row, Change)
                erased = self._erase(self._spoken[start], change, found)
                yield row if erased == change else new_row(key, replace(erased, erased=True))
            else:
                yield row

    def _unlearnt(self, tables: Tables) -> set[bytes]:
        """The keys of what was noted of the files whose pages are erased."""
        handles = {
            (conversation, part.handle)
            for conversation, found in self.found.items()
            for _, turn in tables.scan("turns", Turn, conversation)
            for part in turn.parts
            if part.call_id in found
        }
        keys = [key for key, note in tables.scan("files", FileNote) if (key[-PREFIX:], note.handle) in handles]
        return {LETTERS[table] + key for key in keys for table in ("files", "faults")}

    def _erase(self, dialect: Dialect, change: Change, found: Collection[str | bytes]) -> Change:
        """Plans quote pages: in ledger lines, which may cut the text short, and in the answers to recalls."""
        out, answers = change.out.copy(), change.answers.copy()
        for page, line in change.out.items():
            if line.line and (page[1] in found or self._text in line.line):
                out[page] = replace(line, line=FORGOTTEN)
        for page, answer in change.answers.items():
            if page[1] in found or any(map(self._holds_text, answer.parts)):
                answers[page] = replace(answer, parts=(bytes(dialect.text(FORGOTTEN).wire),))
        return replace(change, out=out, answers=answers)

    def _holds_text(self, wire: bytes) -> bool:
        """However the client escaped it."""
        return self._spelt in json.dumps(rawjson.load(wire))


def _name(dialect: Dialect, wire: bytes) -> str | bytes:
    block = dialect.block(wire)
    return block.call_id or block.digest
