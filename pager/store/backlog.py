"""What has been noted and not yet written. While the store can't be written, it is all that we have."""

from collections import deque
from collections.abc import Sequence

from pager.core.events import Event
from pager.core.history import Link
from pager.engine.plan.plan import Plan
from pager.engine.state.records import Conversation, Head, Latest, Noted
from pager.engine.state.tool_usage import ToolUsage
from pager.engine.state.upstreams import Upstream
from pager.store.transaction import Transaction

# What is dropped past these limits changes no view, and the client still has it.
_MAX_HISTORIES = 64
_MAX_EVENTS = 10_000


class Backlog:
    """Records that wait to be written. Of two for one key, only the one that wins is kept."""

    def __init__(self) -> None:
        self.heads: dict[bytes, Head] = {}
        self.lanes: dict[bytes, Latest] = {}
        self.conversations: dict[str, Conversation] = {}
        # Only the tips, under their conversation and their id: each has all that leads to it.
        self.plans: dict[tuple[str, bytes], Plan] = {}
        self.histories: dict[tuple[str, bytes], Sequence[Link]] = {}
        self.upstreams: dict[bytes, Upstream] = {}
        self.usages: dict[str, ToolUsage] = {}
        self.events: deque[Event] = deque(maxlen=_MAX_EVENTS)

    def __bool__(self) -> bool:
        return bool(self.heads or self.conversations or self.upstreams or self.usages or self.events)

    def add(self, item: Noted | Event) -> None:
        """Keep a record or an event."""
        if isinstance(item, Conversation):
            self.conversations[item.id] = item
        elif isinstance(item, Upstream):
            self.upstreams[item.key] = item
        elif isinstance(item, ToolUsage):
            self.usages[item.conversation] = item
        elif isinstance(item, Event):
            self.events.append(item)
        else:
            for key in item.keys:
                self._add_head(key, item.head)
            if item.lane:
                self.lanes[item.lane] = Latest(item.head.conversation, item.history[-1].head, item.head.plan)
            self._add_plan(item.head.conversation, item.plan)
            self._add_history(item.head.conversation, item.history)

    def history(self, conversation: str, head: bytes) -> Sequence[Link]:
        """The history with this head, if it or one that goes on from it is here."""
        for (name, _), history in self.histories.items():
            for index in reversed(range(len(history) if name == conversation else 0)):
                if history[index].head == head:
                    return history[: index + 1]
        return ()

    def absorb(self, newer: "Backlog") -> None:
        """Take in what was noted while this could not be written."""
        for key, head in newer.heads.items():
            self._add_head(key, head)
        self.lanes |= newer.lanes
        self.conversations |= newer.conversations
        self.upstreams |= newer.upstreams
        self.usages |= newer.usages
        self.events += newer.events
        for (conversation, _), plan in newer.plans.items():
            self._add_plan(conversation, plan)
        for (conversation, _), history in newer.histories.items():
            self._add_history(conversation, history)

    def write(self, transaction: Transaction, now: float) -> None:
        """Write all of it."""
        transaction.add_heads(self.heads)
        for lane, latest in self.lanes.items():
            transaction.set_latest(lane, latest)
        for conversation in self.conversations.values():
            transaction.set_conversation(conversation)
        for (name, _), plan in self.plans.items():
            transaction.add_plan(name, plan)
        for (name, _), history in self.histories.items():
            transaction.add_history(name, history)
        for upstream in self.upstreams.values():
            transaction.set_upstream(upstream)
        for usage in self.usages.values():
            transaction.set_tool_usage(usage)
        for event in self.events:
            transaction.add_event(event, now)
        names = {*self.conversations, *[name for name, _ in self.plans], *[event.conversation for event in self.events]}
        transaction.touch(names - {""}, now)

    def _add_head(self, key: bytes, head: Head) -> None:
        if key not in self.heads or self.heads[key].yields_to(head):
            self.heads[key] = head

    def _add_plan(self, conversation: str, plan: Plan) -> None:
        for key in [key for key in self.plans if key[0] == conversation and key[1] in plan.changes]:
            del self.plans[key]
        self.plans[conversation, plan.id] = plan

    def _add_history(self, conversation: str, history: Sequence[Link]) -> None:
        for key, other in list(self.histories.items()):
            if key[0] == conversation and len(other) <= len(history) and history[len(other) - 1].head == key[1]:
                del self.histories[key]
        self.histories[conversation, history[-1].head] = history
        if len(self.histories) > _MAX_HISTORIES:
            del self.histories[next(iter(self.histories))]
