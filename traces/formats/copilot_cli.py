"""Copilot CLI's `events.jsonl`: the events of a session and of its subagents.

- A turn is one call, whose reply may come in several messages.
- Only recent versions record a call's input tokens. Older ones have the session's sums, which tell nothing of a call.
- A compaction runs in the background, so what happened since its start stays after its summary.
- The system prompt is recorded but the tools are not, so the whole preamble is sized by the usage, or by the
  client's own count of it.
"""

import re
from collections import Counter
from collections.abc import Iterable

from pager.core.cache import Usage
from pager.core.plain import Json
from traces.fields import blocks, listed, seconds, string, text, thinking, tokens, tool_result, tool_use
from traces.formats.finishing import finished
from traces.records import dig, objects
from traces.steps import Event, Recorder, Step
from traces.trace import Trace

NAME = "copilot-cli"

_FAILED_COMMAND = re.compile(r"with exit code -?[1-9]\d*>\s*\Z")


def recognises(record: Json) -> bool:
    kinds = ("session.start", "user.message", "assistant.message")
    return record.get("type") in kinds and isinstance(record.get("data"), dict)


def read(name: str, records: Iterable[bytes], warnings: Counter[str]) -> list[Trace]:
    agents = {"": _Agent(warnings)}
    session = folder = ""
    seen: set[str] = set()
    for event in objects(records, warnings):
        data, event_id = event.get("data"), string(event.get("id"))
        if not isinstance(data, dict) or (event_id and event_id in seen):
            continue
        seen.add(event_id)
        if event.get("type") == "session.start":
            session = string(data.get("sessionId"))
        folder = folder or string(dig(data, "context", "cwd"))
        key = string(event.get("agentId")) or string(data.get("parentToolCallId"))
        if key not in agents:
            agents[key] = _Agent(warnings)
            # Older versions have a subagent's prompt only in the call that started it.
            agents[key].recorder.tell([blocks(agents[""].prompts_given.get(key), warnings)])
        agents[key].take(string(event.get("type")), data, seconds(event.get("timestamp")))
    if name == "events":  # as every session's file is called
        name = session or name
    traces = []
    for key, agent in agents.items():
        trace = Trace(f"{name}/{key}" if key else name, NAME, [], session=session, agent=key, folder=folder)
        trace.preamble_tokens = agent.preamble_tokens
        traces.append(finished(trace, agent.steps()))
    return traces


class _Agent:
    def __init__(self, warnings: Counter[str]) -> None:
        self.recorder = Recorder()
        self.prompts_given: dict[str, str] = {}  # to subagents, by the id of the tool call
        self.preamble_tokens = 0
        self._warnings = warnings
        self._model = ""
        self._replying: Step | None = None
        self._usages: dict[str, Usage] = {}  # by the API's id of the call
        self._since_compaction_began: list[Event] | None = None

    def take(self, kind: str, data: Json, time: float | None) -> None:
        if "toolDefinitionsTokens" in data:  # at a compaction, and at the end
            self.preamble_tokens = tokens(data, "systemTokens") + tokens(data, "toolDefinitionsTokens")
        match kind:
            case "session.start" | "session.resume" | "session.model_change":
                self._model = string(data.get("newModel") or data.get("selectedModel")) or self._model
            case "user.message" | "system.notification":
                self._tell(blocks(string(data.get("transformedContent") or data.get("content")), self._warnings))
            case "assistant.turn_start":
                self._replying = None
            case "assistant.message":
                self._reply(data, time)
            case "tool.execution_complete" if not data.get("isUserRequested"):
                self._result(data)
            case "session.usage_record" | "assistant.usage":
                counts = data.get("usage", data)
                if usage := _usage(counts):
                    self._usages[string(dig(counts, "apiCallId"))] = usage
            case "session.compaction_start":
                self._since_compaction_began = []
            case "session.compaction_complete" if data.get("success"):
                summary = [text(string(data.get("summaryContent")).strip() or "(summary)")]
                self.recorder.start_over([summary, *(self._since_compaction_began or [])])
                self._since_compaction_began = self._replying = None
            case "session.context_cleared":
                self.recorder.start_over([], compacted=False)
            case "session.truncation":
                self._warnings["truncations ignored"] += 1

    def steps(self) -> list[Step]:
        steps = self.recorder.steps
        model = next((step.model for step in steps if step.model), "")
        for step in steps:
            model = step.model = step.model or model
            step.usage = self._usages.get(step.id)
        return steps

    def _tell(self, event: Event) -> None:
        self._replying = event if isinstance(event, Step) else None
        self.recorder.tell([event])
        if self._since_compaction_began is not None:
            self._since_compaction_began.append(event)

    def _reply(self, data: Json, time: float | None) -> None:
        step, call_id = self._replying, string(data.get("apiCallId"))
        if not step or (call_id and call_id != step.id):
            step = Step(time=time, model=string(data.get("model")) or self._model)
            step.id = call_id or string(data.get("messageId"))
            self._tell(step)
        said = [*thinking(data.get("reasoningText")), text(string(data.get("content")))]
        for request in listed(data.get("toolRequests")):
            said.append(tool_use(request.get("toolCallId"), request.get("name"), request.get("arguments")))
            self.prompts_given[string(request.get("toolCallId"))] = string(dig(request, "arguments", "prompt"))
        step.reply += blocks(said, self._warnings)

    def _result(self, data: Json) -> None:
        if self.recorder.steps and (model := string(data.get("model"))):  # older versions name it only here
            self.recorder.steps[-1].model = model
        output = dig(data, "error", "message") or dig(data, "result", "content")
        if isinstance(output, str):
            failed = data.get("success") is False or bool(_FAILED_COMMAND.search(output))
            self._tell(blocks([tool_result(data.get("toolCallId"), output, failed=failed)], self._warnings))


def _usage(counts: object) -> Usage | None:
    sent, read, written = (tokens(counts, key) for key in ("inputTokens", "cacheReadTokens", "cacheWriteTokens"))
    return Usage(sent, read, written, 0, tokens(counts, "outputTokens")).with_cached_apart() if sent else None
