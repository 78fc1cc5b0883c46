"""The three wire formats, as far as the benchmark's agent needs them."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from benchmarks.real_model.workspace import TOOLS, Call

type Json = dict[str, Any]

SYSTEM = "You are a coding agent. Answer in one short sentence."


@dataclass(frozen=True)
class Reply:
    """What the model answered, and how large the server found the request."""

    text: str
    calls: list[Call]
    items: list[Json]  # as the history takes them, with any reasoning
    input_tokens: int  # with those that were cached
    cached_tokens: int


class Dialect(ABC):
    """Writes requests and the items of their history, and reads replies."""

    path: str

    def message(self, role: str, text: str) -> Json:
        return {"role": role, "content": text}

    @abstractmethod
    def call(self, call: Call) -> Json: ...

    @abstractmethod
    def results(self, by_call_id: dict[str, str]) -> list[Json]: ...

    @abstractmethod
    def request(self, history: list[Json], max_tokens: int) -> Json: ...

    @abstractmethod
    def reply(self, response: Json) -> Reply: ...


class ChatCompletions(Dialect):
    path = "/v1/chat/completions"

    def call(self, call: Call) -> Json:
        function = {"name": call.tool, "arguments": json.dumps(call.arguments)}
        return {"role": "assistant", "tool_calls": [{"id": call.id, "type": "function", "function": function}]}

    def results(self, by_call_id: dict[str, str]) -> list[Json]:
        return [{"role": "tool", "tool_call_id": call_id, "content": text} for call_id, text in by_call_id.items()]

    def request(self, history: list[Json], max_tokens: int) -> Json:
        return {
            "tools": [{"type": "function", "function": function} for function in _declarations("parameters")],
            "messages": [self.message("system", SYSTEM), *history],
            "max_completion_tokens": max_tokens,
        }

    def reply(self, response: Json) -> Reply:
        message, usage = response["choices"][0]["message"], response["usage"]
        calls = [_call(each["id"], each["function"]) for each in message.get("tool_calls") or ()]
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens", 0)
        return Reply(message.get("content") or "", calls, [message], usage["prompt_tokens"], cached)


class Responses(Dialect):
    path = "/v1/responses"

    def message(self, role: str, text: str) -> Json:
        kind = "output_text" if role == "assistant" else "input_text"
        return {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}

    def call(self, call: Call) -> Json:
        return {"type": "function_call", "call_id": call.id, "name": call.tool, "arguments": json.dumps(call.arguments)}

    def results(self, by_call_id: dict[str, str]) -> list[Json]:
        return [
            {"type": "function_call_output", "call_id": call_id, "output": text} for call_id, text in by_call_id.items()
        ]

    def request(self, history: list[Json], max_tokens: int) -> Json:
        return {
            "tools": [{"type": "function", **function} for function in _declarations("parameters")],
            "instructions": SYSTEM,
            "input": history,
            "max_output_tokens": max_tokens,
        }

    def reply(self, response: Json) -> Reply:
        output, usage = response["output"], response["usage"]
        parts = [part for item in output if item["type"] == "message" for part in item["content"]]
        calls = [_call(item["call_id"], item) for item in output if item["type"] == "function_call"]
        cached = (usage.get("input_tokens_details") or {}).get("cached_tokens", 0)
        return Reply("".join(part.get("text", "") for part in parts), calls, output, usage["input_tokens"], cached)


class Messages(Dialect):
    path = "/v1/messages"

    def call(self, call: Call) -> Json:
        block = {"type": "tool_use", "id": call.id, "name": call.tool, "input": call.arguments}
        return {"role": "assistant", "content": [block]}

    def results(self, by_call_id: dict[str, str]) -> list[Json]:
        blocks = [
            {"type": "tool_result", "tool_use_id": call_id, "content": text} for call_id, text in by_call_id.items()
        ]
        return [{"role": "user", "content": blocks}]

    def request(self, history: list[Json], max_tokens: int) -> Json:
        return {
            "tools": _declarations("input_schema"),
            "system": SYSTEM,
            "messages": history,
            "max_tokens": max_tokens,
            "cache_control": {"type": "ephemeral"},
        }

    def reply(self, response: Json) -> Reply:
        blocks, usage = response["content"], response["usage"]
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        calls = [Call(block["id"], block["name"], block["input"]) for block in blocks if block["type"] == "tool_use"]
        cached, written = usage.get("cache_read_input_tokens") or 0, usage.get("cache_creation_input_tokens") or 0
        items = [{"role": "assistant", "content": blocks}]
        return Reply(text, calls, items, usage["input_tokens"] + cached + written, cached)


DIALECTS: dict[str, Dialect] = {"chat": ChatCompletions(), "responses": Responses(), "messages": Messages()}


def _declarations(schema_key: str) -> list[Json]:
    return [{"name": tool.name, "description": tool.description, schema_key: tool.schema} for tool in TOOLS]


def _call(call_id: str, function: Json) -> Call:
    """Arguments that were cut short count as none."""
    try:
        arguments = json.loads(function["arguments"])
    except ValueError:
        arguments = {}
    return Call(call_id, function["name"], arguments if isinstance(arguments, dict) else {})
