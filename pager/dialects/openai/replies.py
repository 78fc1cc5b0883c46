"""Reading the usage or the error from a copy of a response."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pager.core.cache import Usage
from pager.dialects import rawjson
from pager.dialects.base import Reply, Undecodable
from pager.dialects.limits import MAX_NAME
from pager.dialects.openai.items import tool_name
from pager.dialects.reading import Json, hits_at_top, said, token_count

# In a JSON string these quotes would be escaped, so the model's own text can't match.
_TELLING_EVENT = re.compile(rb'"(?:response|item|error)"\s*[:,}]')
_TELLING_CHUNK = re.compile(rb'"(?:usage"\s*:\s*\{|name"\s*:\s*"|error"\s*:)')
_ANY = re.compile(rb"")
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_SET_ONCE = ("role", "id", "type", "name", "format", "finish_reason")  # some servers repeat these in every chunk


def read_response(body: bytes) -> Reply:
    response = _response(body)
    output = _objects(response.get("output"))
    reply = _reply(response, "input_tokens", "output_tokens", [tool_name(item) for item in output if "call_id" in item])
    served = [item for item in output if str(item.get("type")).endswith("_call") and not item.get("call_id")]
    return replace(reply, looped=bool(served))


def whole_response(body: bytes) -> bytes:
    return rawjson.dump(response) if (response := _response(body)) else b""


def read_completion(body: bytes) -> Reply:
    completion = _completion(body, _TELLING_CHUNK)
    messages = _objects([choice.get("message") for choice in _objects(completion.get("choices"))])
    calls = [call.get("function") or call.get("custom") for m in messages for call in _objects(m.get("tool_calls"))]
    return _reply(completion, "prompt_tokens", "completion_tokens", [str(call.get("name")) for call in _objects(calls)])


def whole_completion(body: bytes) -> bytes:
    completion = _completion(body, _ANY)
    finished = any(choice.get("finish_reason") for choice in _objects(completion.get("choices")))
    return rawjson.dump(completion) if finished or completion.get("error") else b""


def response_answer(body: bytes) -> str:
    messages = [item for item in _objects(_response(body).get("output")) if item.get("type") == "message"]
    return said([part for message in messages for part in _objects(message.get("content"))])


def completion_answer(body: bytes) -> str:
    choices = _objects(_completion(body, _ANY).get("choices"))
    messages = _objects([choice.get("message") for choice in choices if choice.get("finish_reason")])
    return said(messages[0].get("content")) if messages else ""


def _reply(response: Json, sent: str, made: str, tools: list[str]) -> Reply:
    error = response.get("error") or response.get("detail") or response.get("message") or ""
    usage = _usage(counts, sent, made) if isinstance(counts := response.get("usage"), dict) else None
    model = str(response.get("model") or "")[:MAX_NAME]
    return Reply(usage, model, str(error.get("message", "") if isinstance(error, dict) else error), tuple(tools))


def _usage(counts: Json, sent: str, made: str) -> Usage:
    """Here the count of input includes what was read from the cache and written to it."""
    total, details = token_count(counts, sent), counts.get(f"{sent}_details")
    read = min(token_count(details, "cached_tokens") or hits_at_top(counts) or _as_messages(counts, "read"), total)
    written = min(token_count(details, "cache_write_tokens") or _as_messages(counts, "creation"), total - read)
    split = details.get("cache_write_tokens_details") if isinstance(details, dict) else None
    long = min(token_count(split, "ttl_12h_tokens"), written)
    return Usage(total - read - written, read, written - long, long, token_count(counts, made))


def _as_messages(counts: Json, kind: str) -> int:
    """A gateway in front of Claude may pass its counts on under their own names."""
    return token_count(counts, f"cache_{kind}_input_tokens")


def _response(body: bytes) -> Json:
    """The response or the error that a stream amounts to. Empty if it was cut short."""
    output = []
    for event in _events(body, _TELLING_EVENT):
        match event:
            case {"type": "response.output_item.done", "item": item}:
                output.append(item)
            case {"type": kind, "response": dict(response)} if kind in _ENDINGS:
                return response | {"output": output or response.get("output")}  # ChatGPT's leaves it out here
            case _ if event.get("type") in (None, "error"):
                return event
    return {}


def _completion(body: bytes, telling: re.Pattern[bytes]) -> Json:
    whole: Json = {}
    for chunk in _events(body, telling):
        whole |= {key: value for key, value in chunk.items() if key != "choices" and value is not None}
        choices = [{"message" if k == "delta" else k: v for k, v in c.items()} for c in _objects(chunk.get("choices"))]
        _merge(whole, {"choices": choices})
    return whole


def _merge(whole: Json, delta: Json) -> None:
    """Strings add up, and the items of a list are matched by their index."""
    for key, value in delta.items():
        before = whole.get(key)
        if isinstance(value, str) and isinstance(before, str):
            whole[key] = (before or value) if key in _SET_ONCE else before + value
        elif isinstance(value, dict) and isinstance(before, dict):
            _merge(before, value)
        elif isinstance(value, list) and isinstance(before, list):
            for item in _objects(value):
                if same := [old for old in _objects(before) if "index" in item and old.get("index") == item["index"]]:
                    _merge(same[0], item)
                else:
                    before.append(item)
        elif value is not None:
            whole[key] = value


def _events(body: bytes, telling: re.Pattern[bytes]) -> Iterator[Json]:
    plain = body.lstrip()[:1] == b"{"
    lines = (line[5:] for line in body.splitlines() if line.startswith(b"data:") and telling.search(line))
    for data in [body] if plain else lines:
        with suppress(Undecodable):  # cut short, or the word that ends a stream
            yield from _objects([rawjson.load(data)])


def _objects(values: Any) -> list[Json]:
    return [value for value in values if isinstance(value, dict)] if isinstance(values, list) else []
