"""From a flat list of items to a history. The work follows what is new in it: the rest was read one call ago.

- The instructions that the list opens with are its head. They are the system prompt, and no part of the history.
- Neighbouring items of one reply make one message, and so do neighbouring results. Any other item is its own.
- An unknown item joins the reply that it follows. A reply that follows one never leaves, as it may belong to it.
"""

import dataclasses
import re
from collections.abc import Buffer, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pager.core.cache import FIVE_MINUTES
from pager.core.history import Block, Caller, Kind, Link, Message, Request, Role, chain
from pager.core.models import Models
from pager.dialects import rawjson
from pager.dialects.base import Undecodable, Unpageable
from pager.dialects.limits import MAX_MESSAGES, MAX_NAME
from pager.dialects.prefix import members_after
from pager.dialects.reading import member

type Place = Literal["prompt", "instruction", "reply", "results", "unknown"]

_ROLES: dict[Place, Role] = {
    "prompt": "user",
    "instruction": "system",
    "reply": "assistant",
    "results": "user",
    "unknown": "user",
}
_GAP = re.compile(rb"[\s,\[]*")
_LONG_CACHE = 12 * 3600


@dataclass(frozen=True, slots=True)
class Read:
    envelope: dict[str, Buffer]  # with only the head in the list of items
    head: tuple[Block, ...] | None  # None if it is that of the earlier request
    history: list[Link]


@dataclass(frozen=True, slots=True)
class Grammar:
    key: str  # of the list in a body
    place_of: Callable[[str, str], Place]  # by an item's type and role
    blocks_of: Callable[[Buffer], Sequence[Block]]
    joined: tuple[Place, ...]

    def read(self, body: bytes, earlier: Request | None) -> Read:
        head = bytes(earlier.envelope[self.key])[1:-1] if earlier else b""
        heads = [head] if head else []
        known = heads + [link.message.wire for link in (earlier.history if earlier else ())]
        envelope, shared = members_after(body, self.key, known)
        for key in ("previous_response_id", "conversation"):
            if member(envelope, key):
                raise Unpageable(f"the history is on the server, by {key}")
        if bytes(memoryview(envelope.get(self.key, b""))[:1]) == b'"':
            raise Unpageable("its input is one text, and no history")
        history = list(earlier.history[: max(shared - len(heads), 0)]) if earlier else []
        runs = list(self._runs(envelope.get(self.key, b"")))
        if shared and runs and self._joins(history, runs[0][0]):
            assert earlier
            return self.read(body, dataclasses.replace(earlier, history=history[:-1]) if history else None)
        opening = 0 if shared else next((n for n, run in enumerate(runs) if run[0] != "instruction"), len(runs))
        for place, wire, spans in runs[opening:]:
            opaque = place == "unknown" or (place == "reply" and bool(history) and _is_unknown(history[-1].message))
            chain(history, Message(_ROLES[place], self._blocks(wire, spans), wire, opaque))
        if not history:
            raise Unpageable("it has no messages")
        if len(history) > MAX_MESSAGES:
            raise Undecodable(f"it has more than {MAX_MESSAGES:,} messages")
        heading = [wire for _, wire, _ in runs[:opening]]
        # Copied, so that a request kept for the next one doesn't keep its whole body.
        kept: dict[str, Buffer] = {key: b"" if key == self.key else bytes(value) for key, value in envelope.items()}
        kept[self.key] = rawjson.array([head] if shared else heading)
        return Read(kept, None if shared else tuple([b for wire in heading for b in self.blocks_of(wire)]), history)

    def _runs(self, array: Buffer) -> Iterator[tuple[Place, bytes, list[slice]]]:
        """Each message to be: its place, its bytes as they came, and where its items are in those."""
        data = memoryview(array)
        if bytes(data[:1]) != b"[":
            raise Undecodable(f"it has no list of {self.key}")
        run: Place | None = None
        start = end = 0
        spans: list[slice] = []
        for item in rawjson.items(array):
            fields = rawjson.members(item)
            place = self.place_of(str(member(fields, "type") or ""), str(member(fields, "role") or ""))
            gap = _GAP.match(data, end)
            assert gap
            if not (run and self._continues(run, place)):
                if run:
                    yield run, bytes(data[start:end]), spans
                run, start, spans = place, gap.end(), []
            end = gap.end() + len(memoryview(item))
            spans.append(slice(gap.end() - start, end - start))
        if run:
            yield run, bytes(data[start:end]), spans

    def _continues(self, run: Place, place: Place) -> bool:
        return run in self.joined and (place == run or (run, place) == ("reply", "unknown"))

    def _joins(self, history: Sequence[Link], place: Place) -> bool:
        """Whether the first item that is new belongs with those before it."""
        if not history:
            return place == "instruction"
        last = history[-1].message
        return (last.role == "assistant" and self._continues("reply", place)) or (
            place == "results" and last.role == "user" and not last.opaque and last.blocks[0].kind is not Kind.TEXT
        )

    def _blocks(self, wire: bytes, spans: Sequence[slice]) -> tuple[Block, ...]:
        return tuple([block for span in spans for block in self.blocks_of(memoryview(wire)[span])])


def request_of(
    read: Read, tools: tuple[Block, ...], system: tuple[Block, ...], caller: Caller, models: Models
) -> Request:
    envelope = read.envelope
    name = member(envelope, "model")
    if not isinstance(name, str) or len(name) > MAX_NAME:
        raise Unpageable("it names no model")
    model = models[name]
    limits = [member(envelope, key) for key in ("max_output_tokens", "max_completion_tokens", "max_tokens")]
    return Request(
        name,
        tools,
        system,
        read.history,
        caller,
        forced=member(envelope, "tool_choice") not in (None, "auto", "none"),
        auto_marker=_cache_seconds(envelope, model.cache_seconds or FIVE_MINUTES),
        caching="ends" if model.caching == "marked" else model.caching,
        max_output=next((limit for limit in limits if isinstance(limit, int)), 0),
        envelope=envelope,
    )


def _is_unknown(message: Message) -> bool:
    return message.opaque and message.role == "user"


def _cache_seconds(envelope: Mapping[str, Buffer], usual: int) -> int:
    match member(envelope, "prompt_cache_options"):
        case {"ttl": "12h"}:
            return _LONG_CACHE
    return usual
