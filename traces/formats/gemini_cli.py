"""Gemini CLI's chats: one document with all the messages, or JSON Lines that record each change to them.

- A message is written again whenever it grows, so nothing is told before the whole file is read.
- A tool's result is in the message that called it. Recent versions repeat it in a message of the user's.
- `$rewindTo`, `$set` and `$patch` lines replace the history. If only its end has gone, that is a rewind.
- Thoughts are summaries that are not sent back, so they count only as output.
- What `/chat save` and `/chat share` write is only the history that is sent, without times, models or usage.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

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
    tokens,
    tool_result,
    tool_use,
)
from traces.formats.finishing import finished
from traces.records import dig, objects
from traces.steps import Event, Mark, Recorder, Step
from traces.trace import Trace

NAME = "gemini-cli"

_SENT = ("user", "gemini")
_NOTICES = ("info", "warning", "error")  # for the user alone
_FAILED_COMMAND = re.compile(r"^Exit Code: -?[1-9]", re.MULTILINE)


def recognises(record: Json) -> bool:
    is_header = "sessionId" in record and "projectHash" in record
    has_reply = any(message.get("type") == "gemini" for message in [record, *listed(record.get("messages"))])
    return is_header or has_reply or bool(_saved_messages(record))


def read(name: str, records: Iterable[bytes], warnings: Counter[str]) -> list[Trace]:
    trace, changes = Trace(name, NAME, []), []
    messages: dict[str, Json] = {}
    saved: list[Json] = []
    for record in objects(records, warnings):
        saved += _saved_messages(record)
        if "sessionId" in record:
            trace.session = string(record["sessionId"])
            trace.agent = trace.session if record.get("kind") == "subagent" else ""
        for message in [record, *listed(record.get("messages"))]:
            is_message = "id" in message and has_known_role(message.get("type"), _SENT + _NOTICES, warnings)
            if not (is_message and _is_sent(message)):
                continue
            if message["id"] not in messages:
                changes.append({"add": message["id"]})
            messages[message["id"]] = message
        if isinstance(history := dig(record, "$set", "messages"), list):
            kept = {message["id"]: message for message in listed(history) if _is_sent(message)}
            changes.append({"order": list(kept)})
            messages = kept | messages  # by now the client may have masked their results
        elif "$patch" in record or "$rewindTo" in record:
            changes.append(record)
    chat = _Chat(messages, warnings)
    chat.recorder.tell(_saved_events(saved, warnings))
    for change in changes:
        chat.take(change)
    return [finished(trace, chat.recorder.steps)]


def folder_of(chat: Path) -> str:
    """Where the agent worked, which it notes beside its `chats` folder. Empty if it doesn't."""
    for folder in chat.absolute().parents:
        if folder.name == "chats":
            with suppress(OSError):
                return folder.with_name(".project_root").read_text("utf-8", "replace").strip()
    return ""


class _Chat:
    def __init__(self, messages: dict[str, Json], warnings: Counter[str]) -> None:
        self.recorder = Recorder()
        self._messages = messages
        self._warnings = warnings
        self._history: dict[str, Mark] = {}  # each message's id, and where the conversation stood before it
        self._told: set[str] = set()
        self._awaited: set[str] = set()  # the last reply's tool calls that have no result yet

    def take(self, change: Json) -> None:
        ids = list(self._history)
        match change:
            case {"add": str(new)}:
                self._add(new)
            case {"order": list(order)} | {"$patch": {"orderIds": list(order)}}:
                self._replace([each for each in map(string, order) if each in self._messages])
            case {"$patch": {"removeIds": list(removed)}}:
                self._replace([each for each in ids if each not in removed])
            case {"$rewindTo": str(first)} if first in ids:
                self._replace(ids[: ids.index(first)])

    def _replace(self, ids: list[str]) -> None:
        old = list(self._history)
        if len(ids) < len(old) and ids == old[: len(ids)]:
            self.recorder.go_back(self._history[old[len(ids)]])
            self._history = {each: self._history[each] for each in ids}
        elif any(self._messages[gone]["type"] == "gemini" for gone in set(old) - set(ids)):
            self.recorder.start_over([])
            self._history = {}
        for each in ids:
            if each not in self._history:
                self._add(each)

    def _add(self, message_id: str) -> None:
        self._history[message_id] = self.recorder.mark()
        self.recorder.tell(self._events(self._messages[message_id]))
        self._told.add(message_id)

    def _events(self, message: Json) -> list[Event]:
        parts, calls = _parts(message.get("content")), listed(message.get("toolCalls"))
        if message["type"] == "user":
            results = _results(parts)
            return [self._answer(results) if results else blocks(_content(parts), self._warnings)]
        step = Step(time=seconds(message.get("timestamp")), model=string(message.get("model")), id=message["id"])
        step.usage = _usage(message.get("tokens"))
        made = calls or listed([part.get("functionCall") for part in parts])
        uses = [tool_use(call.get("id"), call.get("name"), call.get("args")) for call in made]
        step.reply = blocks([*_content(parts), *uses], self._warnings)
        # The client puts words into the model's mouth, as after a summary.
        is_made_up = isinstance(message.get("content"), list) and not (step.model or step.usage)
        step.is_call = not is_made_up and message["id"] not in self._told
        self._awaited = {string(call.get("id")) for call in made}
        results = {string(call.get("id")): result for call in calls if (result := _result_of(call))}
        last = self.recorder.last
        if step.is_call and last and last.id and not self.recorder.pending and not (last.usage and step.usage):
            last.reply += step.reply  # some versions record a reply's text and its tool calls apart
            last.usage = last.usage or step.usage
            return [self._answer(results)]
        return [step, self._answer(results)]

    def _answer(self, results: dict[str, Json]) -> list[Json]:
        new = [result | {"tool_use_id": call} for call, result in results.items() if call in self._awaited]
        self._awaited -= results.keys()
        return blocks(new, self._warnings)


def _saved_messages(record: Json) -> list[Json]:
    """Those of a saved history, or the record itself if it is one of a shared one."""
    messages = [record, *listed(record.get("history"))]
    return [each for each in messages if each.get("role") in ("user", "model") and isinstance(each.get("parts"), list)]


def _saved_events(messages: list[Json], warnings: Counter[str]) -> Iterator[Event]:
    """Calls and results are matched by their order, since most calls have no id."""
    uses: list[Json] = []
    for number, message in enumerate(messages):
        parts = listed(message["parts"])
        if message["role"] == "model":
            calls = enumerate(listed([part.get("functionCall") for part in parts]))
            uses = [tool_use(f"call_{number}_{place}", call.get("name"), call.get("args")) for place, call in calls]
            yield Step(reply=blocks([*_content(parts), *uses], warnings))
        else:
            results = [result for part in parts for result in _results([part]).values()]
            answers = [result | {"tool_use_id": use["id"]} for use, result in zip(uses, results, strict=False)]
            uses = uses[len(answers) :]
            yield blocks([*answers, *_content(parts)], warnings)


def _is_sent(message: Json) -> bool:
    return isinstance(message.get("id"), str) and message.get("type") in _SENT


def _parts(content: object) -> list[Json]:
    parts = content if isinstance(content, list) else [content]
    return listed([{"text": part} if isinstance(part, str) else part for part in parts])


def _content(parts: list[Json]) -> list[Json]:
    made = []
    for part in parts:
        if "text" in part and not part.get("thought"):
            made.append(text(string(part["text"])))
        elif "inlineData" in part:
            made.append(attachment(dig(part, "inlineData", "mimeType"), dig(part, "inlineData", "data")))
    return made


def _result_of(call: Json) -> Json | None:
    """A call's record may hold the results of its neighbours too, or its own as bare text."""
    parts = _parts(call.get("result"))
    if results := _results(parts):
        return results.get(string(call.get("id"))) or next(iter(results.values()))
    return tool_result("", _content(parts), failed=call.get("status") == "error") if parts else None


def _results(parts: list[Json]) -> dict[str, Json]:
    """By the id of the call. The parts that follow a response belong to it."""
    results: dict[str, Json] = {}
    content: list[Json] = []
    for part in parts:
        if answer := part.get("functionResponse"):
            response = dig(answer, "response")
            error = dig(response, "error")
            output = dig(response, "output") or error or response or ""
            said = output if isinstance(output, str) else msgspec.json.encode(output).decode()
            content = [text(said), *_content(listed(dig(answer, "parts")))]
            failed = bool(error or _FAILED_COMMAND.search(said))
            results[string(dig(answer, "id"))] = tool_result("", content, failed=failed)
        else:
            content += _content([part])
    return results


def _usage(counts: object) -> Usage | None:
    sent, output = (
        tokens(counts, "input") + tokens(counts, "tool"),
        tokens(counts, "output") + tokens(counts, "thoughts"),
    )
    return Usage(sent, tokens(counts, "cached"), output=output).with_cached_apart() if sent else None
