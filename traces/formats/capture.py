"""Our own captures, as the conversations that there would have been without paging.

- The usage is the estimate for the unpaged history, not what the API reported for the view.
- Calls to our tools and their results are left out, and so are the requests that only led to those.
- A request's reply is what a later request holds in its place. Failing that it is the recorded response.
- Failed requests, token counts and the client's side requests are no calls.

Each link of the capture is read once, so the work is linear.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from pager.core import traits
from pager.core.history import Caller, Purpose
from pager.core.plain import Json, Preamble
from pager.core.tool_names import OUR_TOOLS
from pager.dialects import rawjson
from pager.dialects.base import Undecodable
from pager.dialects.messages.blocks import marker_ttl
from pager.service.capture.format import FORMAT, MARK, Line, Unpacker
from traces.fields import blocks
from traces.formats import openai
from traces.formats.bodies import last_marker, preamble_of
from traces.formats.threads import ending_of
from traces.records import NotATrace, digest, objects, shaped, unquoted
from traces.steps import Step, to_calls
from traces.trace import Trace
from traces.usage import billed_model

NAME = "capture"
_MESSAGES = "messages"
# By dialect: the endpoint of a call, and the member of its body that holds the history.
_CALLS = {
    _MESSAGES: ("/v1/messages", "messages"),
    "responses": ("/responses", "input"),
    "chat": ("/chat/completions", "messages"),
}


def recognises(record: Json) -> bool:
    return MARK in record


def read(name: str, records: Iterable[bytes], warnings: Counter[str]) -> list[Trace]:
    unpacker = Unpacker()
    reader = _Reader(unpacker, warnings)
    for line in lines(name, records, unpacker, warnings):
        try:
            reader.take(line)
        except KeyError:
            warnings["requests that build on a lost line skipped"] += 1
        except Undecodable:
            warnings["malformed requests skipped"] += 1
    traces = []
    for number, ((caller, _, provider), steps) in enumerate(reader.conversations.items(), 1):
        label = name.removesuffix(".capture") + (f"/{number}" if len(reader.conversations) > 1 else "")
        trace = Trace(label, NAME, [], session=caller.session, agent=caller.agent, provider=provider)
        trace.whole_requests = not provider
        trace.calls = to_calls(steps, trace.warnings)
        traces.append(trace)
    return traces


def lines(name: str, records: Iterable[bytes], unpacker: Unpacker, warnings: Counter[str]) -> Iterator[Line]:
    """Each line of a file, when `unpacker` has learnt it."""
    for record in objects(records, warnings):
        if isinstance(record.get(MARK), int) and record[MARK] > FORMAT:
            raise NotATrace(f"{name} was captured by a newer ctxpager. Upgrade to read it.")
        if line := shaped(record, Line, warnings):
            unpacker.learn(line)
            yield line


@dataclass(frozen=True, slots=True)
class _Place:
    """A history: its last reply, and what the client has added since."""

    parent: Step | None = None
    before: tuple[Json, ...] = ()
    root: int = 0  # stands for its opening
    ours: tuple[str, ...] = ()  # the ids of the last reply's calls to our tools
    ttl: int = 0  # of its last marker
    replying: tuple[Json, ...] = ()  # the blocks of a reply that may go on in the next item

    @property
    def key(self) -> tuple[Step | None, int]:
        return self.parent, digest(self.before)


class _Reader:
    def __init__(self, unpacker: Unpacker, warnings: Counter[str]) -> None:
        self.conversations: defaultdict[tuple[Caller, str | int, str], list[Step]] = defaultdict(list)
        self._unpacker = unpacker
        self._warnings = warnings
        self._places = {(dialect, ""): _Place() for dialect in _CALLS}  # by link
        self._steps: dict[tuple[Step | None, int, int], Step] = {}  # by place and the reply's ending
        self._openings: set[tuple[str | int, int]] = set()
        self._preambles: dict[int, Preamble] = {}
        self._named_preambles: dict[str, Preamble] = {}

    def take(self, line: Line) -> None:
        path, key = _CALLS.get(line.dialect, ("", ""))
        caller, history = traits.identify(line.headers) or Caller(), line.body.get(key)
        response, provider = unquoted(line.response), "" if line.dialect == _MESSAGES else openai.PROVIDER
        content = openai.reply_of(line.dialect, response) or None if provider else response.get("content")
        if not path:
            self._warnings["requests in an unknown dialect skipped"] += 1
        elif line.event.path != path or caller.purpose is not Purpose.MAIN or not isinstance(history, list):
            pass
        elif line.event.status != 200 or content is None:
            self._warnings["failed requests skipped"] += 1
        elif reply := without_our_calls(blocks(content, self._warnings))[0]:
            place, preamble = self._place(line.dialect, "".join(history)), None if provider else self._preamble(line)
            step = Step(place.parent, list(place.before), reply, line.event.time, usage=line.unpaged, preamble=preamble)
            step.model = billed_model(str(self._member(line, "model") or ""), response.get("usage"))
            step.id = str(response.get("id") or "")
            step.ttl = None if provider else marker_ttl(self._member(line, "cache_control")) or place.ttl
            step.auto_mode = self._member(line, "safeguards") is not None
            self._steps[*place.key, ending_of(step)] = step
            root = place.root or digest(place.before)
            conversation = line.event.conversation or root
            steps = self.conversations[caller, conversation, provider]
            step.compacted = bool(steps) and (conversation, root) not in self._openings
            self._openings.add((conversation, root))
            steps.append(step)

    def _place(self, dialect: str, last: str) -> _Place:
        unread = []
        while (dialect, last) not in self._places:
            unread.append(last)
            last = self._unpacker.links[last][0]
        place = self._places[dialect, last]
        for link in reversed(unread):
            text = self._unpacker.texts[self._unpacker.links[link][1]]
            item = unquoted(text.decode())
            place = self._after(place, item) if dialect == _MESSAGES else self._after_item(place, dialect, item)
            self._places[dialect, link] = place
        return place

    def _after_item(self, place: _Place, dialect: str, item: Json) -> _Place:
        message = openai.as_message(dialect, item)
        if message["role"] == "assistant":
            return replace(place, replying=(*place.replying, *message["content"]))
        if place.replying:
            place = self._after(place, {"role": "assistant", "content": list(place.replying)})
        return self._after(place, message)

    def _after(self, place: _Place, message: Json) -> _Place:
        content = blocks(message.get("content"), self._warnings)
        ttl = marker_ttl(last_marker(message.get("content"))) or place.ttl
        if message.get("role") != "assistant":
            content = [block for block in content if block.get("tool_use_id") not in place.ours]
            role = "system" if message.get("role") == "system" else "user"
            added = [message | {"role": role, "content": content}] if content else []
            return _Place(place.parent, (*place.before, *added), place.root, place.ours, ttl)
        reply, ours = without_our_calls(content)
        if not reply:
            return _Place(place.parent, place.before, place.root, ours, ttl)
        step = Step(place.parent, list(place.before), reply)
        step = self._steps.setdefault((*place.key, ending_of(step)), step)
        if len(reply) >= len(step.reply):  # else the client has stripped its thinking
            step.reply = reply
        return _Place(step, (), place.root or digest(place.before), ours, ttl)

    def _preamble(self, line: Line) -> Preamble:
        name = f"{line.body.get('system')} {line.body.get('tools')}"
        if name not in self._named_preambles:
            tools = self._member(line, "tools")
            tools = [tool for tool in tools if isinstance(tool, dict)] if isinstance(tools, list) else []
            theirs = [tool for tool in tools if not str(tool.get("name")).startswith(OUR_TOOLS)]
            preamble = preamble_of(self._member(line, "system"), theirs, self._warnings)
            known = self._preambles.setdefault(digest([preamble.system, preamble.tools]), preamble)
            self._named_preambles[name] = known
        return self._named_preambles[name]

    def _member(self, line: Line, key: str) -> Any:
        if key not in line.body:
            return None
        return unquoted(rawjson.record({key: self._unpacker.member(line, key)}).decode()).get(key)


def without_our_calls(reply: list[Json]) -> tuple[list[Json], tuple[str, ...]]:
    """The rest of a reply, which is nothing if it made no other call, and the ids of ours."""
    calls = [block for block in reply if block["type"] == "tool_use"]
    ours = [call for call in calls if call["name"].startswith(OUR_TOOLS)]
    rest = [] if ours and len(ours) == len(calls) else [block for block in reply if block not in ours]
    return rest, tuple([call["id"] for call in ours])
