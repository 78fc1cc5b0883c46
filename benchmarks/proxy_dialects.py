"""The conversation of benchmarks/proxy.py in each dialect."""

from collections.abc import Iterator

from pager.core.plain import Json, Preamble
from pager.doctor.standin.client import request_body
from pager.doctor.standin.openai import OpenAiApi, stream
from pager.doctor.standin.reading import encode

PATHS = {"messages": "/v1/messages?beta=true", "responses": "/v1/responses", "chat": "/v1/chat/completions"}
MODEL = "gpt-6.1-sol"


def responses_body(model: str, preamble: Preamble, history: list[Json]) -> Json:
    tools = [{"type": "function"} | _function(tool) for tool in preamble.tools]
    items = [_item(message["role"], block) for message in history for block in message["content"]]
    return {"model": MODEL, "instructions": _text(preamble.system), "input": items, "tools": tools, "stream": True}


def chat_body(model: str, preamble: Preamble, history: list[Json]) -> Json:
    tools = [{"type": "function", "function": _function(tool)} for tool in preamble.tools]
    messages = [{"role": "system", "content": _text(preamble.system)}, *[m for old in history for m in _messages(old)]]
    return {"model": MODEL, "messages": messages, "tools": tools, "stream": True}


BODIES = {"messages": request_body, "responses": responses_body, "chat": chat_body}


def openai_stream(path: str, cached: int) -> list[bytes]:
    chat, api = path == PATHS["chat"], OpenAiApi()
    request = {"model": MODEL, "messages" if chat else "input": [], "stream_options": {"include_usage": True}}
    response = api.respond(api.accept(request), [{"type": "text", "text": "OK."}], 0).message
    sent = "prompt_tokens" if chat else "input_tokens"
    return list(stream(request, response | {"usage": {sent: cached + 1, f"{sent}_details": {"cached_tokens": cached}}}))


def _item(role: str, block: Json) -> Json:
    match block["type"]:
        case "thinking":
            return {"type": "reasoning", "summary": [], "encrypted_content": block["thinking"] + block["signature"]}
        case "tool_use":
            return {"type": "function_call", "call_id": block["id"], **_call(block)}
        case "tool_result":
            return {"type": "function_call_output", "call_id": block["tool_use_id"], "output": _text(block["content"])}
    return {"role": role, "content": block["text"]}


def _messages(message: Json) -> Iterator[Json]:
    made: Json = {"role": message["role"], "content": _text(message["content"]) or None}
    for block in message["content"]:
        if block["type"] == "thinking":
            made["reasoning_content"] = block["thinking"] + block["signature"]
        elif block["type"] == "tool_use":
            made.setdefault("tool_calls", []).append({"id": block["id"], "type": "function", "function": _call(block)})
        elif block["type"] == "tool_result":
            yield {"role": "tool", "tool_call_id": block["tool_use_id"], "content": _text(block["content"])}
    if made["content"] or "tool_calls" in made:
        yield made


def _function(tool: Json) -> Json:
    return {"name": tool["name"], "description": tool.get("description", ""), "parameters": tool["input_schema"]}


def _call(block: Json) -> Json:
    return {"name": block["name"], "arguments": encode(block["input"]).decode()}


def _text(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "\n".join(block["text"] for block in content if "text" in block)
