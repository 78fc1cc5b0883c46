"""Records that last no longer than the process, for replay."""

from collections.abc import Mapping, Sequence

from pager.core.history import Link
from pager.engine.pages.forgotten import NOTHING_FORGOTTEN, Forgotten
from pager.engine.plan.plan import Change
from pager.engine.state.records import Conversation, Head, Known, Latest, Noted, Record, Records, StoredMessage, stored
from pager.engine.state.tool_usage import ToolUsage
from pager.engine.state.upstreams import Upstream


class VolatileRecords(Records):
    """Records in plain dictionaries."""

    def __init__(self) -> None:
        self.by_key: dict[bytes, Head] = {}
        self.lanes: dict[bytes, Latest] = {}
        self.plans: dict[str, dict[bytes, Change]] = {}
        self.conversations: dict[str, Conversation] = {}
        self.links: dict[tuple[str, bytes], Link] = {}
        self.upstreams: dict[bytes, Upstream] = {}
        self.usages: dict[str, ToolUsage] = {}

    def heads(self, keys: Sequence[bytes]) -> Mapping[bytes, Head]:
        return {key: head for key in keys if (head := self.by_key.get(key))}

    def latest(self, lane: bytes) -> Latest | None:
        return self.lanes.get(lane)

    def changes(self, conversation: str) -> Mapping[bytes, Change]:
        return self.plans.get(conversation, {})

    def known(self, conversation: str, upstream: bytes, lane: bytes = b"") -> Known:
        return Known(self.conversations.get(conversation), self.upstreams.get(upstream), self.lanes.get(lane))

    def recent(self, most: int) -> list[Conversation]:
        return sorted(self.conversations.values(), key=lambda conversation: conversation.started)[-most:]

    def history(self, conversation: str, head: bytes) -> list[StoredMessage]:
        messages = []
        while link := self.links.get((conversation, head)):
            messages.append(stored(link.message))
            head = link.parent
        return messages[::-1]

    def tool_usage(self, conversation: str) -> ToolUsage | None:
        return self.usages.get(conversation)

    def tool_usages(self, most: int) -> list[ToolUsage]:
        return list(self.usages.values())[-most:]

    def forgotten(self, conversation: str) -> Forgotten:
        return NOTHING_FORGOTTEN

    def was_edited(self, first_head: bytes) -> bool:
        return False  # nothing is ever gone from here

    def commit(self, record: Record) -> Head:
        self.note(record)
        return self.by_key[record.keys[0]]

    def note(self, record: Noted) -> None:
        if isinstance(record, Upstream):
            self.upstreams[record.key] = record
            return
        if isinstance(record, ToolUsage):
            self.usages[record.conversation] = record
            return
        if isinstance(record, Conversation):
            self.conversations[record.id] = record
            return
        conversation = record.head.conversation
        for key in record.keys:
            if key not in self.by_key or self.by_key[key].yields_to(record.head):
                self.by_key[key] = record.head
        if record.lane:
            self.lanes[record.lane] = Latest(conversation, record.history[-1].head, record.head.plan)
        changes = self.plans.setdefault(conversation, {})
        for plan, change in reversed(record.plan.changes.items()):
            if plan in changes:
                break
            changes[plan] = change
        for link in reversed(record.history):
            if (conversation, link.head) in self.links:
                break
            self.links[conversation, link.head] = link
