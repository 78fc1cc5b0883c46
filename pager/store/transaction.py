"""All that can be read from a store and written to it, in the program's own terms and for any back end.

Each method makes a fixed number of lookups, however long a history or a plan is: on a server each is a round trip.
"""

import heapq
import secrets
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

from pager.core.events import Event
from pager.core.history import Link, Message
from pager.dialects.base import Dialect
from pager.dialects.known import Dialects
from pager.engine.pages.forgotten import NOTHING_FORGOTTEN, Forgotten
from pager.engine.plan.plan import Change, Plan
from pager.engine.state.records import Conversation, Head, Known, Latest, StoredMessage, stored
from pager.engine.state.tool_usage import ToolUsage
from pager.engine.state.upstreams import Upstream
from pager.store.messages import LinkRecord, MessageRecord, path_to
from pager.store.summaries import Summary
from pager.store.tables import PREFIX, Tables, prefix
from pager.store.turns import TurnTables

type Apart = Literal["untouched", "shadow"]
"""The kinds of request that are in no conversation."""

_NEWEST = 8  # links, among which is the last that was stored of a conversation that is going on


class Transaction:
    """One user's records, in one transaction."""

    def __init__(self, tables: Tables) -> None:
        self.tables = tables  # for the store's own modules
        self.turns = TurnTables(tables)

    # Plans

    def heads(self, keys: Iterable[bytes]) -> dict[bytes, Head]:
        """The heads that are recorded under any of these keys."""
        return self.tables.get_many("heads", keys, Head)

    def add_heads(self, heads: Mapping[bytes, Head]) -> None:
        """Record each head, unless another that it must yield to is there."""
        first = self.heads(heads)
        for key, head in heads.items():
            if key not in first or first[key].yields_to(head):
                self.tables.put("heads", key, head)

    def latest(self, lane: bytes) -> Latest | None:
        """The newest request in a lane."""
        return self.tables.get("lanes", lane, Latest)

    def set_latest(self, lane: bytes, latest: Latest) -> None:
        """Record the newest request in a lane."""
        self.tables.put("lanes", lane, latest)

    def changes(self, conversation: str) -> dict[bytes, Change]:
        """The changes of all a conversation's plans, by the id of the plan that each makes."""
        return {key[PREFIX:]: change for key, change in self.tables.scan("changes", Change, prefix(conversation))}

    def add_plan(self, conversation: str, plan: Plan) -> None:
        """Store those of a plan's changes that are new. One that was erased stays erased."""
        for plan_id in self._missing("changes", conversation, list(plan.changes)):
            self.tables.put("changes", prefix(conversation) + plan_id, plan.changes[plan_id])

    def was_edited(self, first_head: bytes) -> bool:
        """Whether a plan was ever committed for a history that begins so."""
        return bool(self.tables.existing("edited", [first_head]))

    def set_edited(self, first_head: bytes) -> None:
        """Record that. It outlasts the conversation."""
        self.tables.put("edited", first_head, True)

    # Histories

    def links(self, conversation: str) -> dict[bytes, LinkRecord]:
        """The links of all a conversation's histories, by their heads."""
        return {key[PREFIX:]: link for key, link in self.tables.scan("links", LinkRecord, prefix(conversation))}

    def messages(self, conversation: str, digests: Iterable[bytes] | None = None) -> dict[bytes, MessageRecord]:
        """Some of a conversation's messages, or all of them, by their digests."""
        start = prefix(conversation)
        if digests is None:
            found = dict(self.tables.scan("messages", MessageRecord, start))
        else:
            found = self.tables.get_many("messages", [start + digest for digest in digests], MessageRecord)
        return {key[PREFIX:]: message for key, message in found.items()}

    def history(self, conversation: str, head: bytes) -> list[StoredMessage]:
        """As much of a history as is known."""
        digests = path_to(head, self.links(conversation))
        messages = self.messages(conversation, digests)
        return [messages[digest] for digest in digests if digest in messages]

    def add_history(self, conversation: str, history: Sequence[Link]) -> None:
        """Store what is new of a history."""
        start = prefix(conversation)
        missing = set(self._missing("links", conversation, [link.head for link in history]))
        new = [link for link in history if link.head in missing]
        for link in new:
            self.tables.put("links", start + link.head, LinkRecord(link.parent, link.message.digest))
        self.add_messages(conversation, [link.message for link in (history if self._is_torn(conversation) else new)])

    def add_messages(self, conversation: str, messages: Iterable[Message]) -> None:
        """Store those of these messages that are new. One that was erased stays erased."""
        by_key = {prefix(conversation) + message.digest: message for message in messages}
        known = self.tables.existing("messages", by_key)
        for key, message in by_key.items():
            if key not in known:
                self.tables.put("messages", key, stored(message))

    def dialect(self, conversation: str, dialects: Dialects) -> Dialect | None:
        """The wire format of a conversation's blocks. None before its first response, unless it was imported."""
        if summary := self.tables.get("summaries", prefix(conversation), Summary):
            return dialects.at(summary.path)
        journal = self.turns.journal(conversation)
        return dialects.named(journal.dialect) if journal else None

    # Conversations

    def conversation(self, conversation: str) -> Conversation | None:
        """The record of one conversation."""
        return self.tables.get("conversations", prefix(conversation), Conversation)

    def known(self, conversation: str, upstream: bytes, lane: bytes) -> Known:
        """What is recorded of a conversation, of the upstream with this key and of a lane, in one lookup."""
        start = prefix(conversation)
        self.tables.expect([("conversations", start), ("upstreams", upstream), ("lanes", lane), ("pins", start)])
        return Known(
            self.conversation(conversation), self.upstream(upstream), self.latest(lane), self.pinned(conversation)
        )

    def conversations(self) -> list[Conversation]:
        """The records of all conversations."""
        return [conversation for _, conversation in self.tables.scan("conversations", Conversation)]

    def recent(self, most: int) -> list[Conversation]:
        """The records of so many of the conversations that started last."""
        keys = [key[:PREFIX] for key in self._newest(most)]
        return list(self.tables.get_many("conversations", keys, Conversation).values())

    def _newest(self, most: int | None) -> list[bytes]:
        """Keys in the table of tools, where each ends with the time at which its conversation started."""
        keys = list(self.tables.keys("tools"))
        return keys if most is None else heapq.nlargest(most, keys, key=lambda key: key[PREFIX:])

    def set_conversation(self, conversation: Conversation) -> None:
        """Replace a conversation's record."""
        self.tables.put("conversations", prefix(conversation.id), conversation)

    def touch(self, conversations: Iterable[str], now: float) -> None:
        """Note that these were used, which keeps them from expiring and tells the page index to look at them."""
        clock = self.tables.advance_clock(now)
        for conversation in conversations:
            self.tables.put("touched", prefix(conversation), clock)

    def pinned(self, conversation: str) -> list[str]:
        """The handles of the pages that the user pinned."""
        return self.tables.get("pins", prefix(conversation), list[str]) or []

    def set_pinned(self, conversation: str, handles: list[str]) -> None:
        """Replace the handles of the pages that the user pinned."""
        self.tables.put("pins", prefix(conversation), handles)

    def forgotten(self, conversation: str) -> Forgotten:
        """What the user has erased of a conversation."""
        return self.tables.get("forgotten", prefix(conversation), Forgotten) or NOTHING_FORGOTTEN

    # What is learnt across conversations

    def upstream(self, key: bytes) -> Upstream | None:
        """What has been learnt about one model at one upstream."""
        return self.tables.get("upstreams", key, Upstream)

    def set_upstream(self, upstream: Upstream) -> None:
        """Replace what has been learnt about one model at one upstream."""
        self.tables.put("upstreams", upstream.key, upstream)

    def tool_usage(self, conversation: str) -> ToolUsage | None:
        """The tools that a conversation was offered, and those that it called."""
        return next((usage for _, usage in self.tables.scan("tools", ToolUsage, prefix(conversation))), None)

    def tool_usages(self, most: int | None = None) -> list[ToolUsage]:
        """The same for so many of the conversations that started last, or for all."""
        return list(self.tables.get_many("tools", self._newest(most), ToolUsage).values())

    def set_tool_usage(self, usage: ToolUsage) -> None:
        """Replace a conversation's record of its tools."""
        self.tables.put("tools", prefix(usage.conversation) + struct.pack(">d", usage.started), usage)

    # Events

    def events(self, conversation: str = "") -> Iterator[Event]:
        """The events of one conversation, oldest first, or those of all."""
        return (event for _, event in self.tables.scan("events", Event, prefix(conversation)))

    def summaries(self) -> dict[str, Summary]:
        """The sum of each conversation's events."""
        return {key.hex(): summary for key, summary in self.tables.scan("summaries", Summary)}

    def summary_apart(self, kind: Apart) -> Summary:
        """The sum of the events of one kind that are in no conversation."""
        return self.tables.get("meta", kind.encode(), Summary) or Summary()

    def add_event(self, event: Event, now: float) -> None:
        """Add an event to its summary, and keep it if it is in a conversation."""
        start = prefix(event.conversation)
        if event.shadow or not start:
            table, key = "meta", b"shadow" if event.shadow else b"untouched"
        else:
            table, key = "summaries", start
        summary = self.tables.get(table, key, Summary) or Summary()
        summary.add(event, now)
        self.tables.put(table, key, summary)
        if start:
            self.tables.put("events", start + struct.pack(">d", event.time) + secrets.token_bytes(3), event)

    def _missing(self, table: str, conversation: str, chain: Sequence[bytes]) -> list[bytes]:
        """Those of a chain that are not stored. Whatever is stored has all before it, unless damage left gaps."""
        start, asked = prefix(conversation), chain[-_NEWEST:]
        known = self.tables.existing(table, [start + key for key in asked])
        if len(asked) < len(chain) and (not known or self._is_torn(conversation)):
            asked, known = chain, self.tables.existing(table, [start + key for key in chain])
        return [key for key in asked if start + key not in known]

    def _is_torn(self, conversation: str) -> bool:
        return bool(self.tables.existing("torn", [prefix(conversation)]))
