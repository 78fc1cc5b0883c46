"""Claude Code's transcripts: one JSON object a line, of which `user` and `assistant` lines were sent.

- A reply is spread over lines that share `message.id`, and results may come between them: see `claude_replies`.
- The order of the file is the order of the conversation. Parallel tool calls also branch the `parentUuid` tree, so
  the only branch that means a rewind is a second typed prompt under one parent.
- A resumed file may repeat lines, with their old `uuid` or a new one.
- A subagent's lines are a sidechain, in a file of its own or, in older versions, among those of its parent.
- The permission mode is on typed prompts and on `permission-mode` lines, and attachments announce auto mode and its
  end. Each holds for the calls that follow. A session that opens with a slash command tells its mode only later.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from pager.core.plain import Json
from pager.core.projects import project_name
from traces.fields import blocks, seconds
from traces.formats.claude_replies import ReplyLine, name_replies
from traces.modes import inherit, modes_of
from traces.records import decoded, dig, digest, shaped
from traces.steps import Mark, Recorder, Step, to_calls
from traces.trace import Trace
from traces.usage import billed_model, call_usage, other_rates

NAME = "claude-code"

_BOOKKEEPING = ("summary", "file-history-snapshot")  # a file may hold nothing else
_HEADLESS = "sdk"  # begins the `entrypoint` of `claude -p` and of the Agent SDKs


class _Message(msgspec.Struct):
    content: Any = None
    id: str | None = None
    model: str | None = None
    usage: Any = None
    diagnostics: Any = None


class _Attachment(msgspec.Struct):
    type: Any = None
    bypass: Any = None


class _Line(msgspec.Struct, rename="camel"):
    type: str = ""
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    request_id: str | None = None
    cwd: str | None = None
    entrypoint: Any = None
    timestamp: Any = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    permission_mode: Any = None
    attachment: _Attachment | list[Any] | str | None = None
    message: Any = None


class _Said(NamedTuple):
    """The message of a user's or an assistant's line."""

    message: _Message
    content: list[Json]


def recognises(record: Json) -> bool:
    kind = record.get("type")
    if kind in ("user", "assistant"):
        return isinstance(record.get("message"), dict)
    return kind in _BOOKKEEPING or (kind is not None and "sessionId" in record)


def read(name: str, records: Iterable[bytes], warnings: Counter[str]) -> list[Trace]:
    conversations: dict[str, _Conversation] = {}
    agents: dict[str, str] = {}  # by the uuid of each line so far
    latest_subagent = ""
    for line in decoded(records, _Line, warnings):
        if line.uuid in agents:
            continue
        agent = ""
        if line.is_sidechain:
            inherited = line.parent_uuid and (agents.get(line.parent_uuid) or latest_subagent)
            agent = latest_subagent = line.agent_id or inherited or line.uuid or "sidechain"
        if line.uuid:
            agents[line.uuid] = agent
        if agent not in conversations:
            conversations[agent] = _Conversation(Trace(name, NAME, [], agent=agent), warnings)
        conversations[agent].take(line)
    traces = [conversations[agent].finish() for agent in sorted(conversations, key=bool)]
    traces = [trace for trace in traces if trace.calls]
    inherit(traces, modes_of(traces))
    for trace in traces:
        if trace.agent and len(traces) > 1:
            trace.name += f"/agent-{trace.agent}"
    return traces


class _Conversation:
    """Collects the lines of one agent, and then makes calls of them."""

    def __init__(self, trace: Trace, warnings: Counter[str]) -> None:
        self._trace = trace
        self._warnings = warnings
        self._recorder = Recorder()
        self._lines: list[tuple[_Line, _Said | None]] = []
        self._steps: dict[str, Step] = {}  # by the name of the reply
        self._rates: dict[Step, Counter[str]] = {}
        self._prompts: dict[str | None, Mark] = {}  # by parent: where the conversation stood before it
        self._linked = False  # lines name their parents, so one that doesn't is a new start
        self._auto_mode: bool | None = None

    def take(self, line: _Line) -> None:
        said = None
        if line.type not in ("user", "assistant"):
            if dig(line.message, "role"):
                self._warnings["messages of an unknown type skipped"] += 1
        elif (message := shaped(line.message, _Message, self._warnings)) and message.model != "<synthetic>":
            said = _Said(message, blocks(message.content, self._warnings))
        line.message = None
        self._lines.append((line, said))

    def finish(self) -> Trace:
        names = iter(name_replies(list(self._reply_lines()), self._trace.warnings))
        for line, said in self._lines:
            self._note(line)
            if said and line.type == "user":
                self._user(line, said.content)
            elif said:
                self._assistant(line, said, next(names))
        for rates in self._rates.values():
            self._trace.warnings += rates
        self._trace.calls = to_calls(self._recorder.steps, self._trace.warnings)
        return self._trace

    def _reply_lines(self) -> Iterator[ReplyLine]:
        follows_user = False
        for line, said in self._lines:
            if not said:
                continue
            if line.type == "assistant":
                usage, _ = call_usage(said.message.usage)
                yield ReplyLine(
                    id=said.message.id or line.request_id or "",
                    request=line.request_id or "",
                    time=str(line.timestamp or ""),
                    prompt=usage.context if usage else 0,
                    content=digest(said.content),
                    calls_tool=any(block["type"] == "tool_use" for block in said.content),
                    follows_user=follows_user,
                )
            follows_user = line.type == "user"

    def _note(self, line: _Line) -> None:
        """Take from any line what it says of the session."""
        trace = self._trace
        trace.project = trace.project or project_name(line.cwd or "")
        trace.folder = trace.folder or line.cwd or ""
        trace.session = line.session_id or trace.session  # a resumed file opens with the old session's lines
        if line.entrypoint and not self._steps:
            trace.headless = str(line.entrypoint).startswith(_HEADLESS)
        self._linked |= bool(line.parent_uuid)
        if (auto_mode := _says_auto_mode(line)) is not None:
            self._auto_mode = auto_mode
        if line.subtype == "compact_boundary":
            self._recorder.go_to(None, compacted=True)

    def _user(self, line: _Line, content: list[Json]) -> None:
        recorder = self._recorder
        if not (line.is_meta or line.is_compact_summary or any(block["type"] == "tool_result" for block in content)):
            if self._linked and line.parent_uuid in self._prompts:
                recorder.go_back(self._prompts[line.parent_uuid])
            else:
                self._prompts.setdefault(line.parent_uuid, recorder.mark())
        recorder.pending += content

    def _assistant(self, line: _Line, said: _Said, name: str) -> None:
        recorder, (message, content) = self._recorder, said
        if name not in self._steps:
            known_by = name if message.id or line.request_id else ""
            self._steps[name] = recorder.add(Step(model=message.model or "", id=known_by, auto_mode=self._auto_mode))
        step = self._steps[name]
        new = [block for block in content if block not in step.reply]
        if content and not new and step is not recorder.last:
            recorder.go_to(step)  # repeated history leads up to where the conversation goes on
        step.reply += new
        if step.time is None:
            step.time = seconds(line.timestamp)
        # Each line has the usage as it stood when the line was written, and the count of output only grows.
        usage, further = call_usage(message.usage)
        if usage and (step.usage is None or (usage.output, len(further)) > (step.usage.output, len(step.further))):
            step.usage, step.further = usage, further
        step.model = billed_model(step.model, message.usage)
        if isinstance(reason := dig(message.diagnostics, "cache_miss_reason", "type"), str):
            step.miss_reason = reason
        if rates := other_rates(message.usage):
            self._rates[step] = rates


def _says_auto_mode(line: _Line) -> bool | None:
    """Whether the session is in auto mode from this line on. None if the line doesn't tell."""
    if line.permission_mode:
        return bool(line.permission_mode == "auto")
    match line.attachment:
        case _Attachment(type="auto_mode", bypass=bypass):
            return not bypass
        case _Attachment(type="auto_mode_exit"):
            return False
    return None
