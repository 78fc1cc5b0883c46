"""Codex's rollouts: one JSON object a line, whose `response_item` lines are the items that were sent.

- Nothing marks where a reply ends. The next begins after anything from the client, or after its usage.
- Usage comes in `token_count` events, which repeat: one is new if the running total has changed. A compaction has none.
- A `compacted` line gives the history that replaces the old one, and a `thread_rolled_back` event takes turns back.
- A fork or a subagent may open with a copy of its parent's lines: see `codex_forks`.
- The tools are not recorded, so the whole preamble is sized by the usage.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from pager.core.cache import Usage
from pager.core.history import digest
from pager.core.model_names import in_fast_mode
from pager.core.plain import Json
from pager.core.projects import project_name
from pager.dialects import rawjson
from pager.dialects.base import Undecodable
from pager.dialects.openai.items import place_of, read_item
from traces.fields import seconds, text, tokens
from traces.formats.codex_forks import Fork
from traces.formats.openai import PROVIDER, as_blocks
from traces.records import dig, objects
from traces.steps import Mark, Recorder, Step, to_calls
from traces.trace import Trace
from traces.usage import other_rates

NAME = "codex"
_FAST_TIERS = ("priority", "fast")


def recognises(record: Json) -> bool:
    kinds = ("session_meta", "response_item", "turn_context", "event_msg")
    return record.get("type") in kinds and isinstance(record.get("payload"), dict)


def read(name: str, records: Iterable[bytes], warnings: Counter[str]) -> list[Trace]:
    rollout = _Rollout(Trace(name, NAME, [], provider=PROVIDER), warnings)
    for line in objects(records, warnings):
        rollout.take(line)
    return [rollout.finish()]


class _Rollout:
    def __init__(self, trace: Trace, warnings: Counter[str]) -> None:
        self._trace = trace
        self._warnings = warnings
        self._recorder = Recorder()
        self._turns: list[Mark] = []  # where the conversation stood before each
        self._fork = Fork()
        self._model = ""
        self._tier: Any = None
        self._total: Any = None

    def take(self, line: Json) -> None:
        trace, recorder, payload = self._trace, self._recorder, line.get("payload")
        time = seconds(line.get("timestamp"))
        self._fork.see_line(line, time)
        match line.get("type"), payload:
            case "session_meta", dict() if not trace.session:  # a fork repeats its parent's after its own
                trace.session, trace.folder = str(payload.get("id") or ""), str(payload.get("cwd") or "")
                trace.project = project_name(trace.folder)
                is_subagent = dig(payload, "source", "subagent") or payload.get("thread_source") == "subagent"
                trace.agent = trace.session if is_subagent else ""
            case "turn_context", {"model": str(model)}:
                self._model, self._tier = model, dig(payload, "service_tier") or self._tier
            case "event_msg", {"type": "thread_settings_applied", "thread_settings": dict(settings)}:
                self._tier = settings.get("service_tier")
            case "response_item", dict():
                self._item(payload, time)
            case "compacted", dict():
                recorder.go_to(None, compacted=True)
                self._replace(payload.get("replacement_history"), str(payload.get("message") or ""))
            case "event_msg", {"type": "task_started"}:
                self._turns.append(recorder.mark())
            case "event_msg", {"type": "thread_rolled_back", "num_turns": int(turns)} if self._turns and turns > 0:
                recorder.go_back(self._turns[-turns:][0])
                del self._turns[-turns:]
            case "event_msg", {"type": "token_count", "info": dict(info)}:
                self._count(info.get("total_token_usage"), info.get("last_token_usage"))

    def finish(self) -> Trace:
        self._fork.mark_copies(self._recorder.steps)
        self._trace.calls = to_calls(self._recorder.steps, self._trace.warnings)
        return self._trace

    def _item(self, item: Json, time: float | None) -> None:
        recorder = self._recorder
        if place_of(str(item.get("type") or ""), str(item.get("role") or "")) != "reply":
            recorder.pending += self._blocks(item)
            return
        step = recorder.last
        if not step or recorder.pending or step.usage:
            step = self._begin_reply(time)
        step.reply += self._blocks(item)

    def _begin_reply(self, time: float | None) -> Step:
        step = self._recorder.add(Step(time=time, model=self._model))
        self._fork.see_reply(step)
        if self._tier in _FAST_TIERS:
            step.model = in_fast_mode(step.model)
        else:
            self._trace.warnings += other_rates({"service_tier": self._tier})
        return step

    def _replace(self, history: Any, summary: str) -> None:
        """It holds prompts and a summary. Neither can leave, so all of it is taken for the client's."""
        blocks = [block for item in (history if isinstance(history, list) else ()) for block in self._blocks(item)]
        kept = [block for block in blocks if block["type"] == "text"]
        self._recorder.pending += kept or [text(summary or "(summary)")]

    def _count(self, total: Any, last: Any) -> None:
        step, is_new, self._total = self._recorder.last, total != self._total, total
        if step and is_new and not step.usage and (sent := tokens(last, "input_tokens")):
            read = min(tokens(last, "cached_input_tokens"), sent)
            written = min(tokens(last, "cache_write_input_tokens"), sent - read)
            step.usage = Usage(sent - read - written, read, written, 0, tokens(last, "output_tokens"))
            step.id = digest(rawjson.dump([total, step.reply])).hex()

    def _blocks(self, item: Any) -> list[Json]:
        try:
            return as_blocks(read_item(rawjson.dump(item)))
        except Undecodable:
            self._warnings["malformed items skipped"] += 1
            return []
