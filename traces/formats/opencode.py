"""opencode's sessions, as `opencode export` writes them. `opencode_storage` gives stored ones the same form.

- An assistant's message holds one call for each `step-start` part, and each tool part holds its own result.
- A message marked `summary` is a compaction. It replaces the history, but for the tail that its prompt names.
- opencode clears old results from its history, but keeps them in the session with the time at which it did.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from pager.core.cache import Usage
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
from traces.records import dig, objects, shaped
from traces.steps import Event, Recorder, Step
from traces.trace import Trace

NAME = "opencode"

_ROLES = ("user", "assistant")
_CLEARED = "[Old tool result content cleared]"
_FILES_SENT_AS_TEXT = ("text/plain", "application/x-directory")  # a text part beside them has their content


class _Message(msgspec.Struct):
    info: Json
    parts: list[Json]

    @property
    def time(self) -> float | None:
        return seconds(dig(self.info, "time", "created"))


def recognises(record: Json) -> bool:
    return string(dig(record, "info", "id")).startswith("ses") and isinstance(record.get("messages"), list)


def read(name: str, records: Iterable[bytes], warnings: Counter[str]) -> list[Trace]:
    exports = {record["info"]["id"]: record for record in filter(recognises, objects(records, warnings))}
    traces = []
    for session_id, export in exports.items():
        session = _Session(warnings)
        for record in export["messages"]:
            message = shaped(record, _Message, warnings)
            if message and has_known_role(message.info.get("role"), _ROLES, warnings):
                session.take(message)
        trace = Trace(f"{name}/{session_id}" if len(exports) > 1 else name, NAME, [], session=session_id)
        trace.folder = string(export["info"].get("directory")) or session.folder
        if parent := string(export["info"].get("parentID")):
            trace.session, trace.agent = parent, session_id
        traces.append(finished(trace, session.recorder.steps))
    return traces


class _Session:
    def __init__(self, warnings: Counter[str]) -> None:
        self.recorder = Recorder()
        self.folder = ""
        self._warnings = warnings
        self._history: list[_Message] = []
        self._clearings: set[float] = set()  # the times at which results that are still whole will be cleared
        self._now = 0.0

    def take(self, message: _Message) -> None:
        self.folder = self.folder or string(dig(message.info, "path", "cwd"))
        self._now = message.time or self._now
        if past := {time for time in self._clearings if time <= self._now}:
            self._clearings -= past
            self._start_over(compacted=self.recorder.compacted)
        self.recorder.tell(self._events(message, self._warnings))
        self._history.append(message)
        self._clearings.update(filter(None, map(_cleared_at, message.parts)))
        if message.info.get("summary") is True and not message.info.get("error"):
            self._compact()

    def _compact(self) -> None:
        *earlier, summary = self._history
        prompt = [earlier.pop()] if earlier and earlier[-1].info.get("role") == "user" else []
        starts = [part["tail_start_id"] for each in prompt for part in each.parts if part.get("tail_start_id")]
        start = next((place for place, each in enumerate(earlier) if each.info.get("id") in starts), len(earlier))
        self._history = [*prompt, summary, *earlier[start:]]
        self._start_over(compacted=True)

    def _start_over(self, *, compacted: bool) -> None:
        events = [event for message in self._history for event in self._events(message, Counter())]
        self.recorder.start_over(events, compacted=compacted)

    def _events(self, message: _Message, warnings: Counter[str]) -> Iterator[Event]:
        if message.info.get("role") != "assistant":
            yield blocks([block for part in message.parts for block in _prompt(part)], warnings)
            return
        error, time = dig(message.info, "error", "name"), message.time
        steps = _steps(message.parts)
        for parts in steps:
            counts = next((part.get("tokens") for part in parts if part.get("type") == "step-finish"), None)
            step = Step(time=time, model=string(message.info.get("modelID")))
            step.usage = _usage(counts or (message.info.get("tokens") if len(steps) == 1 else None))
            step.reply = blocks([block for part in parts for block in _said(part)], warnings)
            step.id = lasting_id(step)  # a fork gives its copies of the messages new ids
            # A command that the user ran is stored as a reply too.
            step.is_call = bool(step.usage) or any(part.get("type") == "step-start" for part in parts)
            has_said = any(block["type"] != "thinking" for block in step.reply)
            step.discarded = not has_said or error not in (None, "MessageAbortedError")
            if not step.discarded:
                yield step
                yield blocks([result for part in parts for result in self._result(part)], warnings)
            elif step.usage:
                yield step
            elif error:
                warnings["failed requests skipped"] += 1
            time = max(filter(None, [time, *[seconds(dig(p, "state", "time", "end")) for p in parts]]), default=None)

    def _result(self, part: Json) -> list[Json]:
        call = part.get("callID")
        match part.get("state"):
            case {"status": "completed"} if 0 < (_cleared_at(part) or 0) <= self._now:
                return [tool_result(call, _CLEARED)]
            case {"status": "completed", "output": str(output)} as state:
                files = [_attached(file) for file in listed(dig(state, "attachments"))]
                failed = bool(dig(state, "metadata", "exit"))
                return [tool_result(call, [text(output), *files] if files else output, failed=failed)]
            case {"status": "error", "error": str(error)}:
                return [tool_result(call, error, failed=True)]
        return []


def _steps(parts: list[Json]) -> list[list[Json]]:
    """The parts of each call in a message."""
    steps: list[list[Json]] = [[]]
    for part in parts:
        if part.get("type") == "step-start" and any(each.get("type") == "step-finish" for each in steps[-1]):
            steps.append([])
        steps[-1].append(part)
    return steps


def _prompt(part: Json) -> list[Json]:
    match part.get("type"):
        case "text" if not part.get("ignored"):
            return [text(string(part.get("text")))]
        case "file" if part.get("mime") not in _FILES_SENT_AS_TEXT:
            return [_attached(part)]
        case "compaction":
            return [text("(a request for a summary)")]
        case "subtask":
            return [text(string(part.get("prompt")))]
    return []


def _said(part: Json) -> list[Json]:
    match part.get("type"):
        case "text":
            return [text(string(part.get("text")))]
        case "reasoning":
            return thinking(part.get("text"))
        case "tool":
            return [tool_use(part.get("callID"), part.get("tool"), dig(part, "state", "input"))]
    return []


def _attached(file: Json) -> Json:
    return attachment(file.get("mime"), string(file.get("url")).partition(";base64,")[2])


def _cleared_at(part: Json) -> float | None:
    return seconds(dig(part, "state", "time", "compacted"))


def _usage(counts: Any) -> Usage | None:
    """Some versions count reasoning in the output, and some beside it. The total tells, where there is one."""
    cache, output, reasoning = dig(counts, "cache"), tokens(counts, "output"), tokens(counts, "reasoning")
    usage = Usage(tokens(counts, "input"), tokens(cache, "read"), tokens(cache, "write"), 0, output)
    if reasoning > output or tokens(counts, "total") == usage.context + output + reasoning:
        usage += Usage(output=reasoning)
    return usage if usage.context else None
