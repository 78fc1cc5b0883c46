"""Records in memory, for replay."""

from pager.core.history import Link
from pager.engine.plan.plan import Change
from pager.engine.state.records import Conversation, Head, Latest, Noted, Record, StoredMessage, stored
from pager.engine.state.tool_usage import ToolUsage
from pager.engine.state.upstreams import Upstream


class VolatileRecords:
    def __init__(self) -> None:
        self.heads: dict[bytes, Head] = {}
        self.lanes: dict[bytes, Latest] = {}
        self.changes: dict[tuple[str, bytes], Change] = {}
        self.conversations: dict[str, Conversation] = {}
        self.links: dict[tuple[str, bytes], Link] = {}
        self.upstreams: dict[bytes, Upstream] = {}
        self.uses: dict[str, ToolUsage] = {}

    def head(self, key: bytes) -> Head | None:
        return self.heads.get(key)

    def latest(self, lane: bytes) -> Latest | None:
        return self.lanes.get(lane)

    def change(self, conversation: str, plan: bytes) -> Change | None:
        return self.changes.get((conversation, plan))

    def conversation(self, conversation: str) -> Conversation | None:
        return self.conversations.get(conversation)

    def history(self, conversation: str, head: bytes) -> list[StoredMessage]:
        messages = []
        while link := self.links.get((conversation, head)):
            messages.append(stored(link.message))
            head = link.parent
        return messages[::-1]

    def upstream(self, key: bytes) -> Upstream | None:
        return self.upstreams.get(key)

    def tool_use(self, conversation: str) -> ToolUsage | None:
        return self.uses.get(conversation)

    def tool_uses(self, most: int) -> list[ToolUsage]:
        return list(self.uses.values())[-most:]

    def pinned(self, conversation: str) -> list[str]:
        return []

    def commit(self, record: Record) -> Head:
        self.note(record)
        return self.heads[record.keys[0]]

    def note(self, record: Noted) -> None:
        if isinstance(record, Upstream):
            self.upstreams[record.key] = record
            return
        if isinstance(record, ToolUsage):
            self.uses[record.conversation] = record
            return
        if isinstance(record, Conversation):
            self.conversations[record.id] = record
            return
        conversation = record.head.conversation
        for key in record.keys:
            if key not in self.heads or self.heads[key].yields_to(record.head):
                self.heads[key] = record.head
        if record.lane:
            self.lanes[record.lane] = Latest(conversation, record.history[-1].head, record.head.plan)
        for plan, change in reversed(record.plan.changes.items()):
            if (conversation, plan) in self.changes:
                break
            self.changes[conversation, plan] = change
        for link in reversed(record.history):
            if (conversation, link.head) in self.links:
                break
            self.links[conversation, link.head] = link
