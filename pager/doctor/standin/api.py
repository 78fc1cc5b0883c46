"""The stand-in's core, without sockets or a clock: a request goes in, and a message with its bill comes out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from pager.core.cache import Usage
from pager.core.models import bundled_models
from pager.core.plain import Json
from pager.doctor.standin.cache import Cache
from pager.doctor.standin.diagnostics import Diagnostics
from pager.doctor.standin.reading import Reading, count_tokens, encode
from pager.doctor.standin.rules import API_RULES, CacheRules
from pager.doctor.standin.shape import Rejected, check_shape


def say_ok(request: Json) -> list[Json]:
    return [{"type": "text", "text": "OK."}]


@dataclass(frozen=True, slots=True)
class Answer:
    message: Json
    usage: Usage
    cost: float  # US dollars

    @property
    def content(self) -> list[Json]:
        """What a client adds to its history: blocks, items or one message, by the API."""
        if "choices" in self.message:
            return [self.message["choices"][0]["message"]]
        return list(self.message["output" if "output" in self.message else "content"])


class Api:
    """One workspace, with its prompt cache.

    `model` writes the replies, and `window` overrides every model's own. `rules` may be replaced between requests, and
    then applies to the entries that exist too.
    """

    def __init__(
        self, model: Callable[[Json], list[Json]] = say_ok, *, window: int | None = None, rules: CacheRules = API_RULES
    ) -> None:
        self.model = model
        self.window = window
        self.rules = rules
        self._cache = Cache()
        self._diagnostics = Diagnostics()
        self._calls_named = 0
        self._messages_named = 0

    def share(self, request: Json) -> None:
        """Have other users send what `request` has up to its global system marker, which keeps that warm for good."""
        for defers_tools in (True, False):  # the rules may yet change
            reading = _read(request, defers_tools)
            keys = [reading.prompt.keys[marker.end] for marker in reading.markers if marker.is_global]
            if not keys:
                raise ValueError('Nothing can be shared: no system block has a marker with `scope: "global"`.')
            self._cache.share(keys)

    def lose_cache(self) -> None:
        """Drop every entry, as a real cache sometimes does. What other users share stays warm."""
        self._cache.lose()

    def answer(self, request: Json, now: float = 0.0, reply: list[Json] | None = None) -> Answer:
        """Answer with `reply`, or else with the model's. Raises `Rejected`, and never changes its arguments."""
        reading = self.accept(request)
        return self.respond(reading, self.model(request) if reply is None else reply, now)

    def count_tokens(self, request: Json) -> int:
        return _read(request, self.rules.defers_tools).tokens

    def accept(self, request: Json) -> Reading:
        reading = _read(request, self.rules.defers_tools)
        window = self.window or reading.model.window
        if reading.tokens > window:
            raise Rejected(f"prompt is too long: {reading.tokens} tokens > {window} maximum")
        return reading

    def respond(self, reading: Reading, reply: list[Json], now: float) -> Answer:
        """Sign the reply's thinking, give an id to each call that has none, and bill the request."""
        content = [self._with_id(block) for block in reading.thinking.sign(reply, reading.prefix)]
        usage = self._cache.bill(reading.prompt, reading.markers, reading.model.cache_minimum, now, self.rules)
        usage = replace(usage, output=sum(count_tokens(block, encode(block)) for block in content))
        calls = [block["id"] for block in content if block["type"] == "tool_use"]
        self._messages_named += 1
        message = {
            "id": f"msg_{reading.prefix}{self._messages_named:08}",
            "type": "message",
            "role": "assistant",
            "model": reading.request["model"],
            "content": content,
            "stop_reason": "tool_use" if calls else "end_turn",
            "stop_sequence": None,
            "usage": _usage_json(usage),
        }
        if reading.request.get("diagnostics") is not None:
            message["diagnostics"] = self._diagnostics.diagnose(message["id"], reading, usage, now)
        if safeguards := reading.request.get("safeguards"):
            message["safeguard_results"] = [_nothing_flagged(safeguard, calls) for safeguard in safeguards]
        return Answer(message, usage, reading.model.cost(usage))

    def _with_id(self, block: Json) -> Json:
        if block["type"] != "tool_use" or "id" in block:
            return block
        self._calls_named += 1
        return {**block, "id": f"toolu_standin{self._calls_named:06}"}


def events(message: Json) -> Iterator[bytes]:
    """A message as server-sent events."""
    ending = {key: message[key] for key in ("stop_reason", "stop_sequence", "safeguard_results") if key in message}
    opening = {key: value for key, value in message.items() if key not in ending}
    opening |= {"content": [], "stop_reason": None, "stop_sequence": None}
    yield _event("message_start", message=opening | {"usage": message["usage"] | {"output_tokens": 1}})
    yield _event("ping")
    for index, block in enumerate(message["content"]):
        empty, deltas = _split(block)
        yield _event("content_block_start", index=index, content_block=block | empty)
        for delta in deltas:
            yield _event("content_block_delta", index=index, delta=delta)
        yield _event("content_block_stop", index=index)
    yield _event("message_delta", delta=ending, usage={"output_tokens": message["usage"]["output_tokens"]})
    yield _event("message_stop")


def _read(request: Json, defers_tools: bool) -> Reading:
    try:
        check_shape(request)
        return Reading(request, bundled_models()[request["model"]], defers_tools=defers_tools)
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise Rejected(f"a field is missing or malformed: {error!r}") from error


def _usage_json(usage: Usage) -> Json:
    return {
        "input_tokens": usage.uncached,
        "cache_creation_input_tokens": usage.write_5m + usage.write_1h,
        "cache_read_input_tokens": usage.read,
        "cache_creation": {"ephemeral_5m_input_tokens": usage.write_5m, "ephemeral_1h_input_tokens": usage.write_1h},
        "output_tokens": usage.output,
    }


def _nothing_flagged(safeguard: Json, calls: list[str]) -> Json:
    verdicts = {call: {"type": "evaluated", "outcome": "not_flagged"} for call in calls}
    return {"type": safeguard.get("type"), "status": {"type": "available", "tool_uses": verdicts}}


def _split(block: Json) -> tuple[Json, list[Json]]:
    """The fields that are empty when a block starts, and the deltas that fill them."""
    match block["type"]:
        case "text":
            return {"text": ""}, [{"type": "text_delta", "text": block["text"]}]
        case "thinking":
            return {"thinking": "", "signature": ""}, [
                {"type": "thinking_delta", "thinking": block["thinking"]},
                {"type": "signature_delta", "signature": block["signature"]},
            ]
        case "tool_use":
            return {"input": {}}, [{"type": "input_json_delta", "partial_json": encode(block["input"]).decode()}]
    return {}, []


def _event(kind: str, **fields: object) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (kind.encode(), encode({"type": kind, **fields}))
