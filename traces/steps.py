"""From what a reader found to calls whose every history is a valid conversation.

A reader makes a tree of steps: a step's history is that of its parent, the parent's reply, and its own `before`.
A rewind is a step whose parent is not the step before it, and a compaction is one with no parent. Readers need not
care whether the record is whole. Here it is mended, and each repair is counted:

- A tool call gets exactly one result, first in the next message; a result that answers no call is dropped.
- Tool-use ids are unique in a history, and calls' ids in a trace. No message is empty.
- Time never runs backwards. A call with no time, or no sign of its TTL or mode, takes its neighbour's.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from pager.core.cache import FIVE_MINUTES, Iteration, Usage
from pager.core.plain import Json, Preamble
from traces.fields import text
from traces.recounts import recount
from traces.trace import Call
from traces.usage import written_ttl

NOT_RECORDED = "(not recorded)"


@dataclass(slots=True, eq=False)
class Step:
    parent: "Step | None" = field(default=None, repr=False)
    before: list[Json] = field(default_factory=list)  # user and system messages
    reply: list[Json] = field(default_factory=list)
    time: float | None = None
    model: str = ""
    usage: Usage | None = None
    preamble: Preamble | None = None
    compacted: bool = False
    id: str = ""
    ttl: int | None = None  # where markers were recorded
    auto_mode: bool | None = None
    further: tuple[Iteration, ...] = ()
    inherited: bool = False
    miss_reason: str = ""
    is_call: bool = True  # else the client wrote the reply itself, or copied it from an earlier history
    discarded: bool = False  # the call was billed, but the client left its reply out of the history


type Event = Step | list[Json]
"""A reply, or blocks that the client added."""
type Mark = tuple[Step | None, list[Json], int, bool]


class Recorder:
    """Makes the steps of a conversation that is told one event after another."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.last: Step | None = None  # the step that the next one follows
        self.pending: list[Json] = []  # the blocks that the client has added since
        self.compacted = False

    def add(self, step: Step) -> Step:
        step.parent, step.compacted = self.last, self.compacted
        step.before = [{"role": "user", "content": self.pending}]
        self.steps.append(step)
        self.go_to(step)
        return step

    def tell(self, events: Iterable[Event]) -> None:
        for event in events:
            if not isinstance(event, Step):
                self.pending += event
            elif not event.is_call:
                history = Step(self.last, [{"role": "user", "content": self.pending}], event.reply)
                self.go_to(history, compacted=self.compacted)
            elif event.discarded:
                before = self.mark()
                self.add(event)
                self.go_back(before)
                self.compacted = False
            else:
                self.add(event)

    def start_over(self, history: Iterable[Event], *, compacted: bool = True) -> None:
        """The client has replaced its history by this one, whose replies are no new calls."""
        self.go_to(None, compacted=compacted)
        for event in history:
            if not isinstance(event, Step):
                self.tell([event])
            elif not event.discarded:
                self.tell([Step(reply=event.reply, is_call=False)])

    def go_to(self, step: Step | None, *, compacted: bool = False) -> None:
        self.last, self.pending, self.compacted = step, [], compacted

    def mark(self) -> Mark:
        return self.last, self.pending, len(self.pending), self.compacted  # the list only grows, so it needs no copy

    def go_back(self, mark: Mark) -> None:
        self.last, pending, length, self.compacted = mark
        self.pending = pending[:length]


def to_calls(steps: list[Step], warnings: Counter[str]) -> list[Call]:
    """One call for each of `steps`. A parent that is not among them is history, but no call."""
    branch = _Branch(warnings)
    times = _filled([step.time for step in steps], 0.0)
    ttls = _filled([written_ttl(step.usage) if step.ttl is None else step.ttl for step in steps], _assumed_ttl(steps))
    modes = _filled([step.auto_mode for step in steps], None)
    calls: list[Call] = []
    ids: Counter[str] = Counter()
    for step, time, ttl, auto_mode in zip(steps, times, ttls, modes, strict=True):
        if step.time is None:
            warnings["calls without a time"] += 1
        if step.inherited:
            warnings["calls that a fork copied from its parent, not billed again"] += 1
        elif step.usage is None:
            warnings["calls without usage"] += 1
        name = "inherited" if step.inherited else step.id
        ids[name] += 1
        keep, (*added, reply) = branch.move_to(step)
        time = max(time, calls[-1].time) if calls else time
        calls.append(
            Call(
                time,
                step.model,
                keep,
                added,
                reply["content"],
                step.usage,
                step.preamble,
                step.compacted,
                f"{name} {ids[name]}" if name and ids[name] > 1 else name,
                ttl,
                auto_mode,
                step.further,
                step.inherited,
                step.miss_reason,
            )
        )
    recount(calls, warnings)
    return calls


def _filled[T](values: list[T | None], default: T) -> Iterator[T]:
    last = next((value for value in values if value is not None), default)
    for value in values:
        last = last if value is None else value
        yield last


def _assumed_ttl(steps: list[Step]) -> int:
    usages = [step.usage for step in steps if step.usage]
    return 0 if usages and not any(usage.read for usage in usages) else FIVE_MINUTES


@dataclass(slots=True)
class _Placed:
    end: int  # the length of the history, with this step's reply
    uses: list[tuple[str, str]]  # the ids of the reply's tool calls: as recorded, and made unique


class _Branch:
    """The steps of the current history."""

    def __init__(self, warnings: Counter[str]) -> None:
        self._warnings = warnings
        self._path: dict[Step | None, _Placed] = {None: _Placed(0, [])}
        self._ids: set[str] = set()

    def move_to(self, step: Step) -> tuple[int, list[Json]]:
        """How many messages stay, and those that follow them, up to the reply of `step`."""
        missing = [step]
        while (parent := missing[-1].parent) and parent not in self._path:
            missing.append(parent)
        while next(reversed(self._path)) is not parent:
            self._ids.difference_update(unique for _, unique in self._path.popitem()[1].uses)
        keep = self._path[parent].end
        messages: list[Json] = []
        for new in reversed(missing):
            messages += self._answer(self._path[new.parent].uses, new.before)
            reply, uses = self._reply(new.reply, keep + len(messages))
            messages.append({"role": "assistant", "content": reply})
            self._path[new] = _Placed(keep + len(messages), uses)
        return keep, messages

    def _answer(self, uses: list[tuple[str, str]], before: list[Json]) -> list[Json]:
        """One user message, which opens with the results of `uses`, and then the system messages."""
        awaited: defaultdict[str, list[str]] = defaultdict(list)
        for recorded, unique in uses:
            awaited[recorded].append(unique)
        results, rest = [], []
        for block in (block for message in before if message["role"] == "user" for block in message["content"]):
            if block["type"] != "tool_result":
                rest.append(block)
            elif ids := awaited[block["tool_use_id"]]:
                results.append(block | {"tool_use_id": ids.pop(0)})
            else:
                self._warnings["results without a tool call skipped"] += 1
        for unique in (unique for ids in awaited.values() for unique in ids):
            self._warnings["tool calls without a result"] += 1
            results.append({"type": "tool_result", "tool_use_id": unique, "content": NOT_RECORDED})
        if not results and not rest:
            self._warnings["calls without a prompt"] += 1
            rest.append(text(NOT_RECORDED))
        return [{"role": "user", "content": results + rest}, *(m for m in before if m["role"] == "system")]

    def _reply(self, recorded: list[Json], position: int) -> tuple[list[Json], list[tuple[str, str]]]:
        reply, uses = [], []
        for block in recorded:
            if block["type"] == "tool_use":
                unique = block["id"]
                while unique in self._ids:
                    unique += f"_{position}"
                self._ids.add(unique)
                uses.append((block["id"], unique))
                reply.append(block | {"id": unique})
            elif block["type"] != "tool_result":
                reply.append(block)
        if all(block["type"] in ("thinking", "redacted_thinking") for block in reply):
            self._warnings["calls without a finished reply"] += 1
            reply.append(text(NOT_RECORDED))
        return reply, uses
