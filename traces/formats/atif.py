"""Trajectories in the Agent Trajectory Interchange Format, versions 1.0 to 1.8.

- An agent's step is one call, with its tool calls and what they returned.
- A subagent is a trajectory inside its parent's, a file of its own, or steps among its parent's that are marked so.
- Steps that were copied from an earlier trajectory, or that needed no model, are history but no calls.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from pager.core.plain import Json, Preamble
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
from traces.formats.finishing import finished
from traces.formats.openai import tools_of
from traces.records import dig, digest, objects, unquoted
from traces.steps import Recorder, Step
from traces.trace import Trace
from traces.usage import openai_usage

NAME = "atif"

_SOURCES = ("system", "user", "agent")
_HANDOFF = "Performed context summarization"  # how Terminus marked a compaction before the format could


def recognises(record: Json) -> bool:
    return string(record.get("schema_version")).startswith("ATIF") and isinstance(record.get("steps"), list)


def read(name: str, records: Iterable[bytes], warnings: Counter[str]) -> list[Trace]:
    runs = {digest(record): record for record in filter(recognises, objects(records, warnings))}
    traces: list[Trace] = []
    for number, run in enumerate(runs.values(), 1):
        session = string(run.get("session_id"))
        is_ambiguous = len(runs) > 1 or name == "trajectory"  # as Harbor calls every run's file
        label = f"{name}/{session or number}" if is_ambiguous else name
        for agent, about, steps in _agents(run, ""):
            conversation = _Conversation(about, warnings)
            for step in steps:
                if has_known_role(step.get("source"), _SOURCES, warnings):
                    conversation.take(step)
            trace = Trace(f"{label}/{agent}" if agent else label, NAME, [], session=session, agent=agent)
            trace.folder = next(filter(None, [string(dig(step, "extra", "cwd")) for step in steps]), "")
            traces.append(finished(trace, conversation.recorder.steps))
    return traces


def _agents(trajectory: Json, name: str) -> Iterator[tuple[str, Json, list[Json]]]:
    """The name, the description and the steps of its agent and of each subagent."""
    steps: defaultdict[str, list[Json]] = defaultdict(list)
    for step in listed(trajectory.get("steps")):
        is_subagents = dig(step, "extra", "is_sidechain") and not name
        steps[string(dig(step, "extra", "agent_id")) or "sidechain" if is_subagents else name].append(step)
    for agent, own in steps.items():
        yield agent, unquoted(trajectory.get("agent")), own
    for number, inner in enumerate(listed(trajectory.get("subagent_trajectories")), 1):
        yield from _agents(inner, string(inner.get("trajectory_id")) or f"{name}.{number}")


class _Conversation:
    def __init__(self, agent: Json, warnings: Counter[str]) -> None:
        self.recorder = Recorder()
        self._agent = agent
        self._warnings = warnings
        self._preamble = Preamble([], tools_of(agent.get("tool_definitions")))

    def take(self, record: Json) -> None:
        said = blocks(_content(record.get("message")), self._warnings)
        results = listed(dig(record, "observation", "results"))
        observed = blocks([block for each in results for block in _content(each.get("content"))], self._warnings)
        match record.get("source"):
            case "agent":
                self._act(record, said, results)
            case "system" if _is_compaction(record):
                self.recorder.start_over([observed])
            case "system" if not self.recorder.last and not self.recorder.steps:
                self._preamble.system.extend(said)
            case "user" | "system":
                self.recorder.tell([said, observed])

    def _act(self, record: Json, said: list[Json], results: list[Json]) -> None:
        calls = listed(record.get("tool_calls"))
        uses = [tool_use(call.get("tool_call_id"), call.get("function_name"), call.get("arguments")) for call in calls]
        if not uses and any(result.get("content") for result in results):  # the model wrote its action as text
            uses = [tool_use(f"step_{record.get('step_id')}", "action", {})]
        uses = blocks(uses, self._warnings)
        metrics = unquoted(record.get("metrics"))
        step = Step(reply=[*thinking(record.get("reasoning_content")), *said, *uses])
        step.time, step.usage = seconds(record.get("timestamp")), openai_usage(unquoted(metrics.get("extra")) | metrics)
        step.model = string(record.get("model_name") or self._agent.get("model_name"))
        step.preamble = self._preamble if self._preamble.system or self._preamble.tools else None
        step.is_call = not record.get("is_copied_context") and record.get("llm_call_count") != 0
        if tokens(record, "llm_call_count") > 1:
            step.usage = None  # a sum is not the size of any prompt
            self._warnings["steps that stand for several calls, read as one"] += 1
        if last := self._continued_by(step):
            last.reply += step.reply
            last.usage = last.usage or step.usage
        else:
            self.recorder.tell([step])
        self.recorder.tell([blocks(_answers([use["id"] for use in uses], results), self._warnings)])

    def _continued_by(self, step: Step) -> Step | None:
        """The last call, if this is more of its reply: converters may make a step of each block of one."""
        last, since = self.recorder.last, self.recorder.pending
        if not (step.is_call and last and last in self.recorder.steps[-1:]):
            return None
        if last.usage and step.usage and last.usage != step.usage:
            return None
        # Harbor's for Claude Code does so even for parallel tool calls, each with its result.
        splits_calls = self._agent.get("name") == "claude-code" and last.usage
        is_between = any(block["type"] != "tool_result" or not splits_calls for block in since)
        has_unanswered_calls = not since and any(block["type"] == "tool_use" for block in last.reply)
        return None if is_between or has_unanswered_calls else last


def _is_compaction(record: Json) -> bool:
    boundary = dig(record, "extra", "context_management", "boundary")
    return boundary == "replace" or string(record.get("message")).startswith(_HANDOFF)


def _answers(calls: list[str], results: list[Json]) -> list[Json]:
    """Results that name no call answer the open ones in order. One for several is the last's, as in a terminal."""
    contents: defaultdict[str, list[Json]] = defaultdict(list)
    named = [result for result in results if result.get("source_call_id") in calls]
    others = [result for result in results if result.get("source_call_id") not in calls]
    for result in named:
        contents[result["source_call_id"]] += _content(result.get("content"))
    if others and calls:
        waiting = [call for call in calls if call not in contents] or calls[-1:]
        contents.update({call: contents[call] for call in waiting})
        for number, result in enumerate(others):
            call = waiting[number] if len(others) == len(waiting) else waiting[-1]
            contents[call] += _content(result.get("content"))
    return [tool_result(call, content) for call, content in contents.items()]


def _content(content: object) -> list[Json]:
    """Images are files beside the trajectory, and are given a usual size."""
    made = [text(string(content))]
    for part in listed(content):
        is_image = part.get("type") == "image"
        made.append(attachment(dig(part, "source", "media_type")) if is_image else text(string(part.get("text"))))
    return made
