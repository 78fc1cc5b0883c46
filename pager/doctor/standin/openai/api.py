"""A request goes in, and a response with its bill comes out. A token is four bytes of JSON."""

from dataclasses import dataclass
from itertools import count

from msgspec.structs import replace

from pager.core.cache import Usage
from pager.core.models import Model, bundled_models
from pager.core.plain import Json
from pager.doctor.standin.api import Answer
from pager.doctor.standin.openai.cache import AutomaticCache
from pager.doctor.standin.openai.shape import check_chat, check_responses, items_of, sealed, tools_of
from pager.doctor.standin.prompt import Prefixes
from pager.doctor.standin.reading import BYTES_PER_TOKEN, encode
from pager.doctor.standin.rules import API_RULES, CacheRules
from pager.doctor.standin.shape import Rejected


@dataclass(frozen=True, slots=True)
class Reading:
    request: Json
    model: Model
    prompt: Prefixes  # one position for each prompt or result, and one for each run of other items


class OpenAiApi:
    """One organisation, with its prompt cache. A request with `messages` is for Chat Completions."""

    def __init__(self, *, window: int | None = None, rules: CacheRules = API_RULES) -> None:
        self.window = window
        self.rules = rules
        self._cache = AutomaticCache()
        self._numbers = count(1)

    def lose_cache(self) -> None:
        """Drop every entry, as a real cache sometimes does."""
        self._cache.lose()

    def accept(self, request: Json) -> Reading:
        try:
            (check_chat if "messages" in request else check_responses)(request)
            model = bundled_models().assuming("openai")[request["model"]]
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise Rejected(f"a field is missing or malformed: {error!r}") from error
        prompt = Prefixes(encode([request["model"], request.get("prompt_cache_key")]))
        for part in [request.get("instructions"), tools_of(request), *items_of(request)]:
            data = encode(part, "sorted")
            prompt.add(data, len(data) // BYTES_PER_TOKEN, run=None if _opens_a_step(part) else "other")
        if prompt.tokens[-1] > (self.window or model.window):
            raise Rejected("Your input exceeds the context window of this model.")
        return Reading(request, model, prompt)

    def respond(self, reading: Reading, reply: list[Json], now: float) -> Answer:
        """A block of `reply` whose type the Messages API lacks is taken for an item of the Responses API."""
        number, chat = next(self._numbers), "messages" in reading.request
        reply = [{"id": f"call_standin{number}_{n}"} | b if b["type"] == "tool_use" else b for n, b in enumerate(reply)]
        usage = self._cache.bill(reading.prompt, reading.model, now, self.rules)
        usage = replace(usage, output=len(encode(reply)) // BYTES_PER_TOKEN)
        response = (_completion if chat else _response)(reply, number, usage) | {"model": reading.request["model"]}
        return Answer(response, usage, reading.model.cost(usage))


def error_body(error: Rejected) -> Json:
    return {"error": {"message": str(error), "type": "invalid_request_error", "param": None, "code": None}}


def _opens_a_step(part: object) -> bool:
    return isinstance(part, dict) and (part.get("role") in ("user", "tool") or "output" in part)


def _response(reply: list[Json], number: int, usage: Usage) -> Json:
    series = f"{'r' if any(block['type'] == 'thinking' for block in reply) else 'n'}{number}"
    return {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 0,
        "status": "completed",
        "output": [_item(block, f"{series}_{index}") for index, block in enumerate(reply)],
        "usage": _usage(usage, "input_tokens", "output_tokens"),
    }


def _item(block: Json, name: str) -> Json:
    match block:
        case {"type": "thinking", "thinking": thought}:
            summary = [{"type": "summary_text", "text": thought}]
            return {"type": "reasoning", "id": f"rs_{name}", "summary": summary, "encrypted_content": sealed(thought)}
        case {"type": "text", "text": text}:
            content = [{"type": "output_text", "text": text, "annotations": []}]
            block = {"type": "message", "role": "assistant", "content": content}
        case {"type": "tool_use", "id": call_id, "name": tool, "input": arguments, **more}:
            call = {"call_id": call_id, "name": tool, "arguments": encode(arguments).decode()}
            block = {"type": "function_call", **call, **more}
    return {"id": f"{'msg' if block['type'] == 'message' else 'fc'}_{name}", "status": "completed"} | block


def _completion(reply: list[Json], number: int, usage: Usage) -> Json:
    message: Json = {"role": "assistant", "content": None}
    for block in reply:
        match block:
            case {"type": "thinking", "thinking": thought}:
                message["reasoning_content"] = thought
            case {"type": "text", "text": text}:
                message["content"] = text
            case {"type": "tool_use", "id": call_id, "name": tool, "input": arguments, **more}:
                function = {"name": tool, "arguments": encode(arguments).decode()}
                message.setdefault("tool_calls", []).append(
                    {"id": call_id, "type": "function", "function": function} | more
                )
    return {
        "id": f"chatcmpl-{number}",
        "object": "chat.completion",
        "created": 0,
        "choices": [
            {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        ],
        "usage": _usage(usage, "prompt_tokens", "completion_tokens"),
    }


def _usage(usage: Usage, sent: str, made: str) -> Json:
    return {
        sent: usage.context,
        f"{sent}_details": {"cached_tokens": usage.read, "cache_write_tokens": usage.write_5m},
        made: usage.output,
        f"{made}_details": {"reasoning_tokens": 0},
        "total_tokens": usage.context + usage.output,
    }
