"""The bodies of a logged request and its response, in whichever API's form each is.

Each is told by its own shape, since a gateway may log the request in one form and the response in another.
"""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Literal

import msgspec

from pager.core.plain import Json, Preamble
from pager.dialects.base import Undecodable
from pager.dialects.messages import Messages
from pager.dialects.messages.blocks import marker_ttl
from pager.dialects.messages.requests import ATTRIBUTION
from pager.dialects.messages.responses import whole_reply
from pager.dialects.openai import Chat, Responses
from pager.dialects.openai.replies import whole_completion, whole_response
from traces.fields import blocks, has_known_role, listed, string, unmarked
from traces.formats import openai
from traces.records import dig, shaped, unquoted

_INSTRUCTING = ("system", "developer")


@dataclass(frozen=True, slots=True)
class Request:
    """What was sent, in the Messages API's form."""

    dialect: str  # the name of the one in which it was logged
    preamble: Preamble
    messages: list[Json]
    ttl: int | None  # of its last cache marker; None where only the usage can tell


class _MessagesBody(msgspec.Struct):
    messages: list[Json]
    system: Any = None
    tools: list[Json] | None = None
    cache_control: Json | None = None


class _Message(msgspec.Struct):
    role: Literal["user", "assistant", "system"]
    content: Any = None


def is_request(body: Json) -> bool:
    """Whether it asks a model to go on with a conversation. A request for embeddings also has `model` and `input`."""
    if "messages" in body:
        return any(message.get("role") == "user" for message in listed(body["messages"]))
    return (
        "model" in body and "input" in body and bool(listed(body["input"]) or body.keys() & {"instructions", "tools"})
    )


def request_of(body: Json, warnings: Counter[str]) -> Request | None:
    """None, with a warning, if its history can't be had."""
    if body.get("previous_response_id") or body.get("conversation"):
        warnings["requests whose history the server kept skipped"] += 1
        return None
    try:
        if "messages" not in body:
            items = listed(body["input"]) or [{"role": "user", "content": body["input"]}]
            return _openai_request(Responses.name, body, items, warnings)
        if _is_chat(body):
            items = [m for m in listed(body["messages"]) if has_known_role(m.get("role"), openai.CHAT_ROLES, warnings)]
            return _openai_request(Chat.name, body, items, warnings)
    except Undecodable:
        warnings["malformed records skipped"] += 1
        return None
    return _messages_request(body, warnings)


def reply_of(response: Json, warnings: Counter[str]) -> list[Json]:
    """Empty if it has none that can be read."""
    if not is_openai_response(response):
        return blocks(response.get("content"), warnings)
    with suppress(Undecodable):
        return openai.reply_of(Chat.name if "choices" in response else Responses.name, response)
    return []


def is_openai_response(response: Json) -> bool:
    return "choices" in response or "output" in response


def joined(stream: str) -> Json:
    """The response that a stream of events amounts to. Empty if it was cut short."""
    for join in (whole_completion, whole_reply, whole_response):
        with suppress(Undecodable, TypeError, AttributeError):  # the last two for events with fields of a wrong type
            if whole := join(stream.encode()):
                return unquoted(whole.decode())
    return {}


def preamble_of(system: object, tools: list[Json], warnings: Counter[str]) -> Preamble:
    prompt = [block for block in blocks(system, warnings) if not str(block.get("text")).startswith(ATTRIBUTION)]
    return Preamble(prompt, [unmarked(tool) for tool in tools])


def last_marker(content: object) -> Json | None:
    """The last `cache_control` in a list of blocks or of messages."""
    parts = reversed(content) if isinstance(content, list) else ()
    return next(filter(None, (dig(part, "cache_control") or last_marker(dig(part, "content")) for part in parts)), None)


def _is_chat(body: Json) -> bool:
    """A request without any of these signs reads the same in both forms."""
    messages = listed(body["messages"])
    return (
        messages[0].get("role") in _INSTRUCTING
        or any(message.get("role") == "tool" or message.get("tool_calls") for message in messages)
        or any("function" in tool for tool in listed(body.get("tools")))
    )


def _messages_request(body: Json, warnings: Counter[str]) -> Request | None:
    if not (request := shaped(body, _MessagesBody, warnings)):
        return None
    messages = []
    for record in request.messages:
        if not (message := shaped(record, _Message, warnings)):
            return None
        # A system message may have fields of its own.
        messages.append(record | {"content": blocks(message.content, warnings)})
    preamble = preamble_of(request.system, request.tools or [], warnings)
    return Request(
        Messages.name, preamble, messages, marker_ttl(request.cache_control or last_marker(request.messages))
    )


def _openai_request(dialect: str, body: Json, items: list[Json], warnings: Counter[str]) -> Request:
    head = list(takewhile(lambda item: item.get("role") in _INSTRUCTING, items))
    system, tools = blocks(string(body.get("instructions")), warnings), openai.tools_of(body.get("tools"))
    for item in head:
        system += openai.as_message(dialect, item)["content"]
        tools += openai.tools_of(item.get("tools"))  # Codex declares them in an item
    messages = [openai.as_message(dialect, item) for item in items[len(head) :]]
    ttl = marker_ttl(body.get("cache_control") or last_marker(items))
    return Request(dialect, Preamble(system, tools), messages, ttl or None)
