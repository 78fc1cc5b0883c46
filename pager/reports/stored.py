"""A stored conversation, read back into the engine's own histories, plans and page tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pager.core.errors import UserError
from pager.core.events import Event
from pager.core.history import Link
from pager.dialects import rawjson
from pager.dialects.known import DIALECTS
from pager.engine.pages import ledger
from pager.engine.pages.entry import Entry
from pager.engine.pages.handles import handle_of
from pager.engine.pages.pins import Pinned, Pins
from pager.engine.pages.recall import source_of
from pager.engine.pages.table import PageTable
from pager.engine.plan.plan import NO_PLAN, Plan
from pager.engine.state.lineage import NewerPlan, load_plan
from pager.engine.state.records import read_back
from pager.reports.inventory import Listed
from pager.store.messages import LinkRecord, MessageRecord, path_to
from pager.store.transaction import Transaction

type State = Literal["resident", "held", "pinned", "out", "earlier"]
"""A `held` page may not leave, and an `earlier` one is of a branch or a history that the client has left behind."""


@dataclass(frozen=True, slots=True)
class StoredPage:
    conversation: str
    entry: Entry
    state: State
    pinned: bool

    @property
    def texts(self) -> tuple[str, str]:
        return self.entry.tool_call.text, source_of(self.entry).text

    def brief(self) -> dict[str, Any]:
        entry = self.entry
        return {
            "handle": entry.handle,
            "conversation": self.conversation,
            "call": entry.born,
            "tool": entry.tool,
            "state": self.state,
            "pinned": self.pinned,
            "tokens": entry.tool_call.tokens + source_of(entry).tokens,
            "line": ledger.line(entry),
        }

    def whole(self) -> dict[str, Any]:
        entry, source = self.entry, source_of(self.entry)
        return self.brief() | {
            "id": entry.tool_call.call_id,
            "arguments": entry.tool_call.arguments,
            "error": entry.error,
            "result": source.text,
            "media": [rawjson.load(block.wire) for block in source.media],
        }


class Stored:
    """It lasts for one transaction."""

    def __init__(self, transaction: Transaction, listed: Listed) -> None:
        self._transaction, self._id = transaction, listed.id
        self._project = listed.conversation.project
        self.dialect = DIALECTS.at(listed.summary.path)

    @cached_property
    def events(self) -> list[Event]:
        """Oldest first."""
        return list(self._transaction.events(self._id))

    def history(self, head: bytes) -> list[Link]:
        digests = [digest for digest in path_to(head, self._links) if digest in self._messages]
        return read_back(self.dialect, [self._messages[digest] for digest in digests])

    def plan(self, plan: bytes) -> Plan | None:
        try:
            return load_plan(self._transaction, self._id, plan, NO_PLAN)
        except NewerPlan:
            raise UserError(f"A newer ctxpager has paged the conversation {self._id}. Upgrade to read it.") from None

    def pages_at(self, history: Sequence[Link], plan: Plan, *, current: bool = True) -> list[StoredPage]:
        table, pins = PageTable(self.dialect), Pinned(Pins(), set(self._transaction.pinned(self._id)), self._project)
        table.follow(history, plan)

        def state(entry: Entry) -> State:
            if not current:
                return "earlier"
            if entry.key in plan.out:
                return "out"
            return "pinned" if pins.covers(entry) else "held" if entry.held else "resident"

        return [StoredPage(self._id, entry, state(entry), pins.covers(entry)) for entry in table.entries]

    def pages(self) -> list[StoredPage]:
        """Those of every branch, the latest first."""
        links = self._links.copy()
        times = {bytes.fromhex(event.head): (event.call > 1 and event.main, event.time) for event in self.events}
        tips = links.keys() - {link.parent for link in links.values()}
        latest = [head for head in sorted(times, key=times.__getitem__)[-1:] if head in links]
        pages: dict[bytes, StoredPage] = {}
        for index, tip in enumerate([*latest, *sorted(tips, key=lambda tip: times.get(tip, ()), reverse=True)]):
            head, has_results = tip, False
            while link := links.pop(head, None):  # most side branches add no page, and need no table
                has_results = has_results or self._has_pages(link.message)
                head = link.parent
            if has_results:
                record = self._transaction.heads([tip]).get(tip)
                plan = (self.plan(record.plan) if record else None) or NO_PLAN
                for page in reversed(self.pages_at(self.history(tip), plan, current=not index)):
                    pages.setdefault(page.entry.identity, page)
        return list(pages.values())

    def has_out(self, name: str) -> bool:
        """Whether a plan names this handle or id. Quicker still than `names`."""
        changes = self._transaction.changes(self._id).values()
        return any(name in (key[1], out.handle) for change in changes for key, out in change.out.items())

    def names(self) -> set[str]:
        """The ids of its calls, and their handles. Far quicker than `pages`."""
        replies = [message for message in self._messages.values() if message.role == "assistant"]
        ids = {self.dialect.block(wire).call_id for message in replies for wire in message.blocks} - {""}
        return ids | {handle_of(name) for name in ids}

    @cached_property
    def _links(self) -> dict[bytes, LinkRecord]:
        return self._transaction.links(self._id)

    @cached_property
    def _messages(self) -> dict[bytes, MessageRecord]:
        return self._transaction.messages(self._id)

    def _has_pages(self, digest: bytes) -> bool:
        return digest in self._messages and any(self.dialect.block(w).call_id for w in self._messages[digest].blocks)
