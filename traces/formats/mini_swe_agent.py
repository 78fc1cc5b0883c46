"""mini-swe-agent's trajectories: the messages that it sent, with what it knows of each under `extra`.

- They are in the form of Chat Completions or of Responses. The earliest files are a bare list of them.
- In version 1 the model writes its command as text. In version 2 it may call a tool instead.
- Version 2 keeps a reply that had no valid command out of the history, but records it with its complaint.
"""

import re
from collections import Counter
from collections.abc import Iterable

from pager.core import traits
from pager.core.plain import Json, Preamble
from pager.dialects.base import Undecodable
from pager.dialects.openai import Chat, Responses
from traces.fields import has_known_role, listed, seconds, string, tool_result
from traces.formats import bodies, openai
from traces.formats.finishing import finished
from traces.formats.swe_agent import repository_of
from traces.formats.text_actions import as_tool_call, tools_used
from traces.records import dig, digest, objects, unquoted
from traces.steps import Recorder, Step
from traces.trace import Trace
from traces.usage import openai_usage

NAME = "mini-swe-agent"

_ACTION = re.compile(r"```(?:mswea_bash_command|bash)\s*\n(.*?)\n```", re.DOTALL)


def recognises(record: Json) -> bool:
    return _is_run(record) or (
        record.get("role") == "user" and string(record.get("content")).startswith("<returncode>")
    )


def read(name: str, records: Iterable[bytes], warnings: Counter[str]) -> list[Trace]:
    runs: dict[int, Json] = {}
    loose = []
    for record in objects(records, warnings):
        if not _is_run(record):
            loose.append(record)
        elif runs.setdefault(digest(record["messages"]), record) is not record:
            warnings["repeated runs skipped"] += 1
    traces = []
    for number, run in enumerate(runs.values() or [{"messages": loose}], 1):
        instance = string(run.get("instance_id"))
        label = f"{name}/{instance or number}" if len(runs) > 1 else name
        trace = Trace(label, NAME, [], repository_of(instance or name), instance)
        trace.folder = string(dig(run, "info", "config", "environment", "cwd"))
        traces.append(finished(trace, _Run(run, warnings).steps()))
    return traces


def _is_run(record: Json) -> bool:
    is_named = string(record.get("trajectory_format")).startswith(NAME)
    return isinstance(record.get("messages"), list) and (is_named or bool(dig(record, "info", "model_stats")))


class _Run:
    def __init__(self, run: Json, warnings: Counter[str]) -> None:
        self._messages = listed(run["messages"])
        self._model = string(dig(run, "info", "config", "model", "model_name"))
        self._warnings = warnings
        self._recorder = Recorder()
        self._preamble = Preamble([], [])
        self._text_action = ""  # the id of the call that the next user message answers

    def steps(self) -> list[Step]:
        for message in self._messages:
            try:
                self._take(message)
            except Undecodable:
                self._warnings["malformed records skipped"] += 1
        self._preamble.tools.extend(tools_used(self._recorder.steps))
        return self._recorder.steps

    def _take(self, message: Json) -> None:
        role, extra = message.get("role"), unquoted(message.get("extra"))
        response = unquoted(extra.get("response"))
        if message.get("object") == "response":
            self._reply(bodies.reply_of(message, self._warnings), message, extra)
        elif role == "assistant":
            self._reply(_content(message), response, extra)
        elif role == "system":
            self._preamble.system.extend(_content(message))
        elif role != "exit" and ("type" in message or has_known_role(role, openai.CHAT_ROLES, self._warnings)):
            if response:
                refused = self._step(bodies.reply_of(response, self._warnings), response, extra)
                refused.discarded = True
                self._recorder.tell([refused])
            self._recorder.tell([self._observation(_content(message))])

    def _step(self, reply: list[Json], response: Json, extra: Json) -> Step:
        step = Step(reply=reply, preamble=self._preamble, id=string(response.get("id")))
        step.time = seconds(extra.get("timestamp") or response.get("created") or response.get("created_at") or None)
        step.model, step.usage = string(response.get("model")) or self._model, openai_usage(response.get("usage"))
        return step

    def _reply(self, reply: list[Json], response: Json, extra: Json) -> None:
        self._text_action = ""
        if not any(block["type"] == "tool_use" for block in reply):
            said = "\n".join([block["text"] for block in reply if block["type"] == "text"])
            actions = [string(each.get("command")) for each in listed(extra.get("actions"))] or _ACTION.findall(said)
            if len(actions) == 1 and actions[0].strip():  # the agent refuses any other number
                self._text_action = f"action_{len(self._recorder.steps)}"
                reply = as_tool_call(reply, actions[0].strip(), self._text_action)
        self._recorder.add(self._step(reply, response, extra))

    def _observation(self, content: list[Json]) -> list[Json]:
        action, self._text_action = self._text_action, ""
        if not action:
            return content
        failed = any(traits.FAILED.match(string(block.get("text"))) for block in content)
        return [tool_result(action, content, failed=failed)]


def _content(message: Json) -> list[Json]:
    sent = {key: value for key, value in message.items() if key != "extra"}
    return list(openai.as_message(Responses.name if "type" in message else Chat.name, sent)["content"])
