"""SWE-agent's trajectories. `history` is the conversation, in the Chat Completions form, with no times or usage."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal

import msgspec

from pager.core.plain import Json, Preamble
from pager.core.projects import project_name
from traces.fields import blocks, chat_reply
from traces.formats.text_actions import as_tool_call, tools_used
from traces.records import dig, digest, objects, shaped, unquoted
from traces.steps import Recorder, Step, to_calls
from traces.trace import Trace

NAME = "swe-agent"

_INSTANCE = re.compile(r".+?__(.+)-\d+")  # owner__repository-number


class _Entry(msgspec.Struct):
    role: Literal["system", "user", "assistant", "tool"]
    content: Any = None
    action: str | None = None
    tool_call_ids: list[str] | None = None
    tool_call_id: str | None = None
    is_demo: bool | None = None


def recognises(record: Json) -> bool:
    history = record.get("history")
    return isinstance(history, list) and any(dig(entry, "role") for entry in history)


def read(name: str, records: Iterable[bytes], warnings: Counter[str]) -> list[Trace]:
    traces: dict[int, Trace] = {}
    for run in filter(recognises, objects(records, warnings)):
        if (key := digest(run["history"])) in traces:
            warnings["repeated runs skipped"] += 1
        else:
            traces[key] = _trace(f"{name}/{len(traces) + 1}" if traces else name, run, warnings)
    return list(traces.values())


def _trace(name: str, run: Json, warnings: Counter[str]) -> Trace:
    model = str(dig(unquoted(run.get("replay_config")), "agent", "model", "name") or "")
    recorder, preamble = Recorder(), Preamble([], [])
    text_action = None  # the id of the call that the next user message answers
    for number, record in enumerate(run["history"]):
        if not (entry := shaped(record, _Entry, warnings)):
            continue
        if entry.role == "assistant" and not entry.is_demo:
            reply, text_action = chat_reply(record, warnings), None
            if entry.action and entry.action.strip() and not record.get("tool_calls"):
                text_action = f"action_{number}"
                reply = as_tool_call(reply, entry.action.strip(), text_action)
            recorder.add(Step(reply=reply, model=model, preamble=preamble))
            continue
        content = blocks(entry.content, warnings)
        answers = next(iter(entry.tool_call_ids or ()), entry.tool_call_id or text_action)
        if entry.role == "system":
            preamble.system.extend(content)
        elif answers and not entry.is_demo:
            recorder.pending.append({"type": "tool_result", "tool_use_id": answers, "content": content})
            text_action = None
        else:
            recorder.pending += content
    preamble.tools.extend(tools_used(recorder.steps))
    trace = Trace(name, NAME, [], repository_of(name) or _project(run))
    trace.calls = to_calls(recorder.steps, trace.warnings)
    return trace


def repository_of(instance: str) -> str:
    """Empty unless it is named as in SWE-bench."""
    found = _INSTANCE.match(instance)
    return found[1] if found else ""


def _project(run: Json) -> str:
    steps = run.get("trajectory")
    state = unquoted(dig(steps[0], "state")) if isinstance(steps, list) and steps else {}
    return project_name(str(state.get("working_dir") or ""))
