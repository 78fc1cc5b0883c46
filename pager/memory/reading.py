"""Reading turn records. Their text comes from the stored messages, so what was erased there is gone here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from pager.core.formatting import SHORT_ID
from pager.core.history import Block, Kind
from pager.dialects.base import Dialect
from pager.engine.pages.entry import Entry, Exchange
from pager.memory.turns import words
from pager.store.transaction import Transaction
from pager.store.turns import FORMAT, Journal, Part

type DialectNamed = Callable[[str], Dialect]

_LAST_DATE = 2**32 - 1


@dataclass
class Passage:
    """A part with its text."""

    conversation: str
    journal: Journal
    turn: int
    part: Part
    dialect: Dialect
    said: list[Block]  # for a page, what the model said before its call
    tool_call: Block | None = None
    result: Block | None = None

    @cached_property
    def text(self) -> str:
        return "\n".join([words(self.said), *[block.text for block in (self.tool_call, self.result) if block]]).strip()

    @property
    def name(self) -> str:
        """Handles are unique only within a conversation."""
        return f"{self.part.handle}@{self.conversation[:SHORT_ID]}"

    @cached_property
    def entry(self) -> Entry | None:
        if not (self.tool_call and self.result):
            return None
        return Entry.of(Exchange(0, 0, self.said), self.tool_call, self.result, self.name, self.turn)


class Reader:
    """For one transaction."""

    def __init__(self, transaction: Transaction, dialects: DialectNamed) -> None:
        self.transaction = transaction
        self.turns = transaction.turns
        self._dialects = dialects
        self._journals: dict[str, Journal | None] = {}
        self._turn: tuple[str, int, list[Part]] = ("", 0, [])

    def journal(self, conversation: str) -> Journal | None:
        if conversation not in self._journals:
            journal = self.turns.journal(conversation)
            self._journals[conversation] = journal if journal and journal.format <= FORMAT else None
        return self._journals[conversation]

    def parts(self, conversation: str, turn: int) -> list[Part]:
        if self._turn[:2] != (conversation, turn):
            self._turn = conversation, turn, self.turns.parts([(conversation, turn)])
        return self._turn[2]

    def turn(self, conversation: str, turn: int) -> list[Passage]:
        passages = (self.passage(conversation, turn, part) for part in self.parts(conversation, turn))
        return [passage for passage in passages if passage]

    def at(self, conversation: str, turn: int, position: int) -> Passage | None:
        parts = self.parts(conversation, turn)
        return self.passage(conversation, turn, parts[position]) if position < len(parts) else None

    def passage(self, conversation: str, turn: int, part: Part) -> Passage | None:
        """None if it has been erased, or says nothing."""
        if not (journal := self.journal(conversation)):
            return None
        dialect = self._dialects(journal.dialect)
        messages = self.transaction.messages(conversation, filter(None, (part.message, part.results)))

        def blocks(message: bytes) -> Iterator[Block]:
            record = messages.get(message)
            return map(dialect.block, record.blocks if record else ())

        found = Passage(conversation, journal, turn, part, dialect, [])
        for block in blocks(part.message):
            if block.kind is Kind.TEXT:
                found.said.append(block)
            elif block.kind is Kind.TOOL_CALL and block.call_id == part.call_id:
                found.tool_call = block
                break
            elif block.kind is Kind.TOOL_CALL:
                found.said = []
        if part.kind != "page":
            return found if found.text else None
        found.result = next((block for block in blocks(part.results) if block.call_id == part.call_id), None)
        return found if found.tool_call and found.result else None


def turn_id(conversation: str, turn: int) -> str:
    return f"{conversation[:SHORT_ID]}:{turn}"


def seconds(time: float) -> int:
    """A trace may hold any number for a time."""
    return int(min(max(time, 0), _LAST_DATE))


def date(time: float) -> datetime:
    return datetime.fromtimestamp(seconds(time), UTC).astimezone()
