"""Logs of Messages API requests: each record is a request's body, or a wrapper with its time and response.

Every request repeats its history, and conversations may be interleaved, so they are told apart by content:

- Requests with the same opening prompt and first reply are one conversation.
- A request's reply is what a later request holds in its place. Failing that it is the recorded response.
- A request that is sent again, and gets no reply of its own, was a retry.
- Parts of a history that no logged request led to are history, but no calls.

Each message is kept once, so memory grows with the conversations and not with the log.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from typing import Any, Literal

import msgspec

from pager.core.plain import Json, Preamble
from pager.dialects.messages.blocks import marker_ttl
from pager.dialects.messages.requests import ATTRIBUTION
from traces.fields import blocks, seconds, unmarked
from traces.records import dig, digest, objects, shaped, unquoted
from traces.steps import Step, to_calls
from traces.trace import Trace
from traces.usage import billed_model, call_usage, other_rates

NAME = "messages"

_BODY_KEYS = ("request", "request_body", "body", "params")
_RESPONSE_KEYS = ("response", "response_body", "body")
_TIME_KEYS = ("time", "timestamp", "ts", "created_at")


class _Request(msgspec.Struct):
    messages: list[Json]
    model: str | None = None
    system: Any = None
    tools: list[Json] | None = None
    cache_control: Json | None = None
    safeguards: Any = None
    speed: Any = None


class _Message(msgspec.Struct):
    role: Literal["user", "assistant", "system"]
    content: Any = None


def recognises(record: Json) -> bool:
    messages = _unwrap(record, _BODY_KEYS, "messages").get("messages")
    if not isinstance(messages, list) or not messages:
        return False
    # Chat Completions requests look alike, but open with a system message or hold tool messages.
    return dig(messages[0], "role") == "user" and not any(dig(message, "role") == "tool" for message in messages)


def read(name: str, records: Iterable[bytes], warnings: Counter[str]) -> list[Trace]:
    log = _Log(warnings)
    for record in objects(records, warnings):
        log.take(record)
    conversations = log.conversations()
    traces = []
    for number, steps in enumerate(conversations, 1):
        trace = Trace(f"{name}/{number}" if len(conversations) > 1 else name, NAME, [], whole_requests=True)
        trace.calls = to_calls(steps, trace.warnings)
        traces.append(trace)
    return traces


class _Log:
    def __init__(self, warnings: Counter[str]) -> None:
        self._warnings = warnings
        self._calls: list[tuple[int, Step]] = []  # with the place of each
        self._history: dict[tuple[Step | None, int, int], Step] = {}  # by parent, `before` and reply
        self._unanswered: defaultdict[int, dict[int, deque[Step]]] = defaultdict(dict)  # by place, then by ending
        self._roots: dict[Step | None, Step] = {}
        self._preambles: dict[int, Preamble] = {}

    def take(self, record: Json) -> None:
        body = _unwrap(record, _BODY_KEYS, "messages")
        if not body:
            self._warnings["records without a request skipped"] += 1
            return
        if not (request := shaped(body, _Request, self._warnings)):
            return
        wrapped = next((record[key] for key in _RESPONSE_KEYS[:2] if key in record), None)
        if _unwrap(unquoted(wrapped), _RESPONSE_KEYS, "error").get("error"):
            self._warnings["failed requests skipped"] += 1
            return
        if not (steps := self._split(request.messages)):
            return
        response = _unwrap(unquoted(wrapped), _RESPONSE_KEYS, "content", "usage")
        times = (seconds(dig(holder, key)) for holder in (record, record.get("request")) for key in _TIME_KEYS)
        place, step = self._attach(steps)
        step.time = next((time for time in times if time is not None), None)
        usage = response.get("usage") or record.get("usage")
        model = request.model or str(response.get("model") or "")  # on Bedrock and Vertex it is not in the body
        step.model = billed_model(model, {"speed": dig(usage, "speed") or request.speed})
        step.preamble, step.ttl = self._preamble(request), _ttl(request)
        step.reply, step.id = blocks(response.get("content"), self._warnings), str(response.get("id") or "")
        step.auto_mode = request.safeguards is not None
        step.usage, step.further = call_usage(usage, step.ttl)
        self._warnings += other_rates(usage)
        self._calls.append((place, step))
        self._unanswered[place].setdefault(ending_of(step), deque()).append(step)

    def conversations(self) -> list[list[Step]]:
        replies: defaultdict[int, set[tuple[str, int]]] = defaultdict(set)
        answered = {place for place, step in self._calls if step.reply}
        grouped: defaultdict[Step, list[Step]] = defaultdict(list)
        for place, step in self._calls:
            reply = step.id, ending_of(step) if step.id else digest(step.reply)  # a relay may give all one id
            if reply in replies[place] or (place in answered and not step.reply):
                self._warnings["repeated requests skipped"] += 1
            else:
                replies[place].add(reply)
                grouped[self._roots.get(step) or self._roots.get(step.parent, step)].append(step)
        return list(grouped.values())

    def _split(self, messages: list[Json]) -> list[Step]:
        """The steps of a request, each with its `before` and its reply. The last one is the request itself."""
        steps = [Step()]
        for record in messages:
            if not (message := shaped(record, _Message, self._warnings)):
                return []
            content = blocks(message.content, self._warnings)
            if message.role == "assistant":
                steps[-1].reply += content
                continue
            if steps[-1].reply:
                steps.append(Step())
            # A system message may have fields of its own.
            steps[-1].before.append(record | {"content": content})
        return steps

    def _attach(self, steps: list[Step]) -> tuple[int, Step]:
        """Hang a request on the history that is already known. Returns its place, and the request."""
        opening = digest(steps[0].before)
        parent = None
        for depth, step in enumerate(steps):
            step.parent, before = parent, digest(step.before)
            # A place ignores the middle of the history, which some clients shorten as they go.
            place = hash((opening, depth, digest(parent.reply[-1]) if parent else 0, before))
            if step is not steps[-1]:
                key = (parent, before, digest(step.reply))
                if key not in self._history:
                    self._history[key] = self._answer(place, step)
                    self._roots[self._history[key]] = self._roots.get(parent, self._history[key])
                parent = self._history[key]
        return place, step

    def _answer(self, place: int, step: Step) -> Step:
        """Give the reply of `step` to the request that waits for it. Returns the one that stands for both."""
        waiting = self._unanswered.get(place)
        if not waiting:
            return step
        ending = ending_of(step) if ending_of(step) in waiting else next(iter(waiting))
        request = waiting[ending].popleft()
        if not waiting[ending]:
            del waiting[ending]
        request.reply = step.reply
        return request if request.parent is step.parent else step

    def _preamble(self, request: _Request) -> Preamble:
        preamble = preamble_of(request.system, request.tools or [], self._warnings)
        return self._preambles.setdefault(digest([preamble.system, preamble.tools]), preamble)


def preamble_of(system: object, tools: list[Json], warnings: Counter[str]) -> Preamble:
    prompt = [block for block in blocks(system, warnings) if not str(block.get("text")).startswith(ATTRIBUTION)]
    return Preamble(prompt, [unmarked(tool) for tool in tools])


def _unwrap(record: Json, keys: tuple[str, ...], *signs: str) -> Json:
    """The object that has one of `signs`: the record, or one that is nested in it under `keys`."""
    if any(sign in record for sign in signs):
        return record
    return next((found for key in keys if key in record if (found := _unwrap(unquoted(record[key]), keys, *signs))), {})


def ending_of(step: Step) -> int:
    """What tells replies apart even after the client has normalised their tool inputs."""
    return digest([block.get("id", block) for block in step.reply[-1:]])


def _ttl(request: _Request) -> int:
    marker = request.cache_control
    for message in reversed(request.messages):
        if marker:
            break
        marker = last_marker(message.get("content"))
    return marker_ttl(marker)


def last_marker(content: object) -> Json | None:
    parts = reversed(content) if isinstance(content, list) else ()
    return next(filter(None, (dig(part, "cache_control") or last_marker(dig(part, "content")) for part in parts)), None)
