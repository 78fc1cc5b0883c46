"""OpenHands' events: a list of them, or an evaluation's output.jsonl with one such list for each instance.

An action of the agent holds the model's response where function calling was used, and the actions of parallel calls
each hold the same one. Otherwise the action itself becomes the tool call.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import msgspec

from pager.core.plain import Json, Preamble
from pager.core.projects import project_name
from traces.fields import blocks, chat_reply, seconds
from traces.formats.openai import tools_of
from traces.records import dig, digest, objects, shaped
from traces.steps import Recorder, Step, to_calls
from traces.trace import Trace
from traces.usage import openai_usage

NAME = "openhands"

_SOURCES = ("agent", "user", "environment")
_NOT_REPLIES = ("change_agent_state", "null", "recall", "condensation_request")


class _Event(msgspec.Struct):
    id: int | str | None = None
    cause: int | str | None = None
    timestamp: Any = None
    source: str | None = None
    action: str | None = None
    observation: str | None = None
    content: Any = None
    args: Json | None = None
    extras: Json | None = None
    tool_call_metadata: Json | None = None


def recognises(record: Json) -> bool:
    return _is_event(record) or any(map(_is_event, _history(record)))


def read(name: str, records: Iterable[bytes], warnings: Counter[str]) -> list[Trace]:
    traces: list[Trace] = []
    loose = _Run(warnings)
    seen: set[int] = set()
    for record in objects(records, warnings):
        if _is_event(record):
            loose.take(record)
        elif history := _history(record):
            if (key := digest([record.get("instance_id"), history])) in seen:
                warnings["repeated runs skipped"] += 1
                continue
            seen.add(key)
            run = _Run(warnings, str(dig(record, "metadata", "llm_config", "model") or ""))
            for event in history:
                run.take(event)
            instance = str(record.get("instance_id") or len(traces) + 1)
            project = project_name(str(dig(record, "instance", "repo") or ""))
            traces.append(run.finish(Trace(f"{name}/{instance}", NAME, [], project, instance)))
        elif "instance_id" in record:
            warnings["instances without a history skipped"] += 1
    return [*traces, loose.finish(Trace(name, NAME, []))]


def _is_event(record: object) -> bool:
    return isinstance(record, dict) and (
        {"action", "args"} <= record.keys() or {"observation", "extras"} <= record.keys()
    )


def _history(record: Json) -> list[object]:
    """Older versions list pairs of an action and its observation."""
    history = record.get("history")
    items = history if isinstance(history, list) else []
    return [event for item in items for event in (item if isinstance(item, list) else [item])]


class _Run:
    def __init__(self, warnings: Counter[str], model: str = "") -> None:
        self._warnings = warnings
        self._model = model
        self._recorder = Recorder()
        self._preamble: Preamble | None = None
        self._seen: set[tuple[object, ...]] = set()
        self._awaited: dict[object, str] = {}  # the id of an action -> that of its tool call

    def take(self, record: object) -> None:
        if not (event := shaped(record, _Event, self._warnings)):
            return
        identity = (event.id, event.action, event.observation, str(event.timestamp))
        if event.id is not None and identity in self._seen:
            return
        self._seen.add(identity)
        args = event.args or {}
        if event.observation:
            self._observe(event)
        elif event.action == "system":
            self._preamble = Preamble(blocks(args.get("content"), self._warnings), tools_of(args.get("tools")))
        elif event.action == "condensation":
            self._warnings["condensations ignored"] += 1
        elif event.action and event.source not in _SOURCES:
            self._warnings["malformed records skipped"] += 1
        elif event.source == "agent" and event.action and event.action not in _NOT_REPLIES:
            self._act(event, args)
        elif event.action == "message":
            self._recorder.pending += blocks(args.get("content"), self._warnings)

    def finish(self, trace: Trace) -> Trace:
        steps = self._recorder.steps
        model = next((step.model for step in steps if step.model), self._model)
        for step in steps:
            model = step.model = step.model or model
        trace.calls = to_calls(steps, trace.warnings)
        return trace

    def _act(self, event: _Event, args: Json) -> None:
        response = dig(event.tool_call_metadata, "model_response")
        choices = dig(response, "choices")
        use = str(dig(event.tool_call_metadata, "tool_call_id") or f"event_{event.id}")
        if event.action in ("message", "finish"):
            # Nothing answers `finish`, and the client sends it back as text.
            said = (args.get(key) for key in ("thought", "content", "final_thought"))
            reply = [block for words in said for block in blocks(words, self._warnings)]
        else:
            self._awaited[event.id] = use
            if isinstance(choices, list) and choices:
                reply = chat_reply(dig(choices[0], "message"), self._warnings)
            else:
                given = {key: value for key, value in args.items() if key != "thought"}
                call = {"type": "tool_use", "id": use, "name": event.action, "input": given}
                reply = [*blocks(args.get("thought"), self._warnings), call]
        key, last = str(dig(response, "id") or ""), self._recorder.last
        if not (key and last and last.id == key):
            model, usage = str(dig(response, "model") or ""), openai_usage(dig(response, "usage"))
            time = seconds(event.timestamp)
            self._recorder.add(Step(reply=reply, time=time, model=model, usage=usage, preamble=self._preamble, id=key))

    def _observe(self, event: _Event) -> None:
        extras = event.extras or {}
        if use := self._awaited.pop(event.cause, None):
            content = blocks(extras.get("formatted_output_and_error") or event.content, self._warnings)
            result = {"type": "tool_result", "tool_use_id": use, "content": content}
            self._recorder.pending.append(result | {"is_error": True} if event.observation == "error" else result)
        elif event.observation == "recall":
            knowledge = extras.get("microagent_knowledge")
            notes = [dig(note, "content") for note in knowledge] if isinstance(knowledge, list) else []
            for words in (extras.get("repo_instructions"), *notes):
                self._recorder.pending += blocks(words, self._warnings)
