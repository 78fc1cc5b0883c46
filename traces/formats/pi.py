"""Pi's sessions: a header, and then entries that each name their parent, and so form a tree.

- In the first version entries have no ids, and each follows the one before.
- A compaction puts its summary before the entries that it keeps.
- A reply that failed or was aborted stays in the file, but is not sent again.
- Pi's own requests, as for a summary or to keep the cache warm, leave only their usage. It goes to the last call.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from pager.core.cache import Iteration, Usage
from pager.core.plain import Json
from traces.fields import (
    attachment,
    blocks,
    has_known_role,
    listed,
    seconds,
    string,
    text,
    thinking,
    tokens,
    tool_result,
    tool_use,
)
from traces.formats.finishing import finished, lasting_id
from traces.records import digest, objects, unquoted
from traces.steps import Event, Mark, Recorder, Step
from traces.trace import Trace

NAME = "pi"

_ROLES = ("system", "user", "assistant", "toolResult", "bashExecution", "custom", "hookMessage")


def recognises(record: Json) -> bool:
    match record:
        case {"type": "session", "id": str(), "cwd": str()}:
            return True
        case {"type": "message", "message": {"role": "assistant", "stopReason": _}}:
            return True
    return False


def read(name: str, records: Iterable[bytes], warnings: Counter[str]) -> list[Trace]:
    trace, tree = Trace(name, NAME, []), _Tree(warnings)
    for entry in objects(records, warnings):
        if entry.get("type") == "session" and not trace.session:
            trace.session, trace.folder = string(entry.get("id")), string(entry.get("cwd"))
        tree.take(entry)
    return [finished(trace, tree.recorder.steps)]


@dataclass(frozen=True, slots=True, eq=False)
class _Node:
    parent: "_Node | None"
    events: list[Event]
    after: Mark  # where the conversation stood with it


class _Tree:
    def __init__(self, warnings: Counter[str]) -> None:
        self.recorder = Recorder()
        self._warnings = warnings
        self._nodes: dict[str | int, _Node] = {}  # by id, in the order of the file
        self._root = self._leaf = _Node(None, [], self.recorder.mark())

    def take(self, entry: Json) -> None:
        key = string(entry.get("id")) or digest(entry)
        if key in self._nodes:
            return
        if "parentId" in entry:
            parent = string(entry["parentId"])
            # If the parent's line is lost, the last entry is the best guess.
            self._leaf = self._nodes.get(parent, self._leaf) if parent else self._root
            self.recorder.go_back(self._leaf.after)
        events = self._events(entry)
        self.recorder.tell(events)
        if (usage := _usage(entry.get("usage"))) and self.recorder.steps:
            self.recorder.steps[-1].further += (Iteration(string(entry.get("model")), usage),)
        if entry.get("type") == "compaction":
            self.recorder.start_over([blocks(string(entry.get("summary")), self._warnings), *self._kept(entry)])
        self._leaf = self._nodes[key] = _Node(self._leaf, events, self.recorder.mark())

    def _kept(self, compaction: Json) -> list[Event]:
        first = self._nodes.get(string(compaction.get("firstKeptEntryId")))
        if 0 < (index := tokens(compaction, "firstKeptEntryIndex")) < len(self._nodes):
            first = list(self._nodes.values())[index]
        path = [self._leaf]
        while path[-1] is not first and path[-1].parent:
            path.append(path[-1].parent)
        return [event for node in reversed(path) for event in node.events] if path[-1] is first else []

    def _events(self, entry: Json) -> list[Event]:
        # What `--mode json` prints has each message in several events, and no tree.
        is_message = entry.get("type") in ("message", "message_end") or {"parentId", "message"} <= entry.keys()
        message = unquoted(entry.get("message")) if is_message else entry
        if is_message and not has_known_role(message.get("role"), _ROLES, self._warnings):
            return []
        match message:
            case {"role": "assistant"}:
                return self._reply(message, seconds(message.get("timestamp") or entry.get("timestamp")))
            case {"role": "toolResult", "content": content}:
                added = [tool_result(message.get("toolCallId"), _content(content), failed=bool(message.get("isError")))]
            case {"role": "user" | "custom" | "hookMessage"} | {"type": "custom_message"}:
                added = _content(message.get("content"))
            case {"role": "bashExecution", "command": str(command)} if not message.get("excludeFromContext"):
                added = [text(f"$ {command}\n{string(message.get('output'))}")]
            case {"type": "branch_summary", "summary": str(summary)}:
                added = [text(summary)]
            case {"type": "context_edit"}:
                self._warnings["edits of the context ignored"] += 1
                return []
            case _:
                return []
        return [blocks(added, self._warnings)]

    def _reply(self, message: Json, time: float | None) -> list[Event]:
        step = Step(time=time, model=string(message.get("model")), usage=_usage(message.get("usage")))
        step.reply = blocks(_content(message.get("content")), self._warnings)
        step.id = string(message.get("responseId")) or lasting_id(step)
        step.discarded = message.get("stopReason") in ("error", "aborted") or not step.reply
        if step.discarded and not step.usage:
            self._warnings["failed requests skipped"] += 1
            return []
        return [step]


def _content(content: object) -> list[Json]:
    made = [text(string(content))]
    for block in listed(content):
        match block.get("type"):
            case "text":
                made.append(text(string(block.get("text"))))
            case "thinking":
                made += thinking(block.get("thinking"))
            case "image":
                made.append(attachment(block.get("mimeType"), block.get("data")))
            case "toolCall":
                made.append(tool_use(block.get("id"), block.get("name"), block.get("arguments")))
    return made


def _usage(counts: object) -> Usage | None:
    written = tokens(counts, "cacheWrite")
    long = min(tokens(counts, "cacheWrite1h"), written)
    usage = Usage(tokens(counts, "input"), tokens(counts, "cacheRead"), written - long, long, tokens(counts, "output"))
    return usage if usage.context else None
