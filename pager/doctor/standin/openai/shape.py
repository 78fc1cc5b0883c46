"""What the two APIs reject, as their documentation, their SDK's types and their reported errors have it."""

import re
from hashlib import sha256
from itertools import pairwise

from pager.core.plain import Json
from pager.doctor.standin.shape import Rejected

_NAME = re.compile(r"[\w-]{1,64}", re.ASCII)
_REASONED = re.compile(r"[a-z]+_(r\d+)_\d+")  # the id of an item of ours that came with reasoning
_OUTPUT_PARTS = ("input_text", "input_image", "input_file")
_LONGEST_ID = {"responses": 64, "chat": 40}


def sealed(summary: str) -> str:
    """Stands for encrypted reasoning."""
    return sha256(summary.encode(errors="replace")).hexdigest() * 20


def items_of(request: Json) -> list[Json]:
    items = request["messages"] if "messages" in request else request["input"]
    return [{"role": "user", "content": items}] if isinstance(items, str) else list(items)


def tools_of(request: Json) -> list[Json]:
    added = [tool for item in items_of(request) if item.get("type") == "additional_tools" for tool in item["tools"]]
    return [*(request.get("tools") or ()), *added]


def check_responses(request: Json) -> None:
    _check_names([tool["name"] for tool in tools_of(request) if tool["type"] in ("function", "custom", "namespace")])
    items, awaited, reasoning = items_of(request), dict[str, str](), ""
    for item, after in pairwise([*items, {}]):
        kind = item.get("type", "message")
        if kind == "reasoning":
            _check_reasoning(item, after)
            reasoning = item.get("id", "")
        elif (made := _REASONED.fullmatch(item.get("id") or "")) and not reasoning.startswith(f"rs_{made[1]}_"):
            raise Rejected(f"Item '{item['id']}' of type '{kind}' was provided without its required 'reasoning' item.")
        if kind == "message":
            _check_parts(item["content"], ("output_text", "refusal") if item["role"] == "assistant" else _OUTPUT_PARTS)
        elif kind in ("text", *_OUTPUT_PARTS):
            raise Rejected(f"Invalid value: '{kind}' is no type of item.")
        elif kind.endswith("_call") and "call_id" in item:
            _check_call(item["call_id"], item.get("arguments", "") if kind == "function_call" else "", "responses")
            awaited[item["call_id"]] = f"{kind}_output"
        elif kind.endswith("_call_output") and not request.get("previous_response_id"):
            if awaited.pop(item.get("call_id") or item["id"], None) != kind:
                raise Rejected(f"No tool call found for {kind} with call_id {item.get('call_id')}.")
            _check_output(kind, item.get("output", ""))
    if awaited:
        raise Rejected(f"No tool output found for function call {next(iter(awaited))}.")


def check_chat(request: Json) -> None:
    _check_names([tool[tool["type"]]["name"] for tool in tools_of(request)])
    awaited: set[str] = set()
    for message in [*items_of(request), {"role": "user", "content": ""}]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in awaited:
                raise Rejected("Messages with role 'tool' must be a response to a preceding message with 'tool_calls'.")
            awaited.remove(message["tool_call_id"])
        elif awaited:
            raise Rejected("An assistant message with 'tool_calls' must be followed by tool messages for each of them.")
        if message.get("content") is None and not message.get("tool_calls"):
            raise Rejected("Invalid value for 'content': expected a string, got null.")
        _check_parts(message.get("content") or "", ("text", "image_url", "file", "refusal"))
        for call in message.get("tool_calls") or ():
            _check_call(call["id"], call["function"]["arguments"] if call["type"] == "function" else "", "chat")
            awaited.add(call["id"])


def _check_names(names: list[str]) -> None:
    if len(set(names)) < len(names) or not all(map(_NAME.fullmatch, names)):
        raise Rejected("Invalid 'tools': a name is repeated, or does not match '^[a-zA-Z0-9_-]+$'.")


def _check_reasoning(item: Json, after: Json) -> None:
    if item["encrypted_content"] != sealed("".join([part["text"] for part in item["summary"]])):
        raise Rejected("The encrypted content for a reasoning item could not be verified.")
    if after.get("role") != "assistant" and not after.get("type", "").endswith(("_call", "reasoning")):
        raise Rejected("An item of type 'reasoning' was provided without its required following item.")


def _check_call(call_id: str, arguments: object, api: str) -> None:
    if not 0 < len(call_id) <= _LONGEST_ID[api] or not isinstance(arguments, str):
        raise Rejected("Invalid tool call: its id is empty or too long, or its arguments are no string.")


def _check_output(kind: str, output: str | list[Json]) -> None:
    if kind == "shell_call_output":
        if isinstance(output, str) or any(not part.keys() >= {"stdout", "stderr", "outcome"} for part in output):
            raise Rejected("Invalid 'output' of a shell call.")
    else:
        _check_parts(output, _OUTPUT_PARTS if kind.startswith(("function", "custom")) else ())


def _check_parts(content: str | list[Json], allowed: tuple[str, ...]) -> None:
    for part in () if isinstance(content, str) else content:
        if part["type"] not in allowed:
            raise Rejected(f"Invalid value: '{part['type']}'. Supported values are: {', '.join(allowed)}.")
