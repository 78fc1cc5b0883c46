"""The shapes of request that the API rejects. Where its documentation is unsure, the stricter reading applies."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from pager.core.plain import Json

THINKING = ("thinking", "redacted_thinking")
_TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,128}")
_TOOL_USE_ID = re.compile(r"[a-zA-Z0-9_-]+")
_ONLY_IN = {
    "tool_use": "assistant",
    "thinking": "assistant",
    "redacted_thinking": "assistant",
    "tool_result": "user",
    "tool_addition": "system",
    "tool_removal": "system",
}


class Rejected(Exception):
    """An error answer. A model may raise one too, to play an overloaded API for example."""

    def __init__(self, message: str, status: int = 400, kind: str = "invalid_request_error") -> None:
        super().__init__(message)
        self.status = status
        self.body = {"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_standin"}


def blocks(content: str | list[Json] | None) -> list[Json]:
    """Content as a list, which a string abbreviates."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content or []


def inner_blocks(block: Json) -> list[Json]:
    return blocks(block.get("content")) if block["type"] == "tool_result" else []


def referenced_tools(block: Json) -> Iterator[str]:
    """The names of the declared tools that `block` loads or removes."""
    if block["type"] in ("tool_addition", "tool_removal") and block["tool"]["type"] == "tool_reference":
        yield block["tool"]["name"]
    for inner in inner_blocks(block):
        if inner["type"] == "tool_reference":
            yield inner["tool_name"]


def check_shape(request: Json) -> None:
    declared = _check_tools(request.get("tools", []))
    for block in blocks(request.get("system")):
        _check_text(block, "system")
    messages = request["messages"]
    for i, message in enumerate(messages):
        _check_message(message, f"messages.{i}", declared)
    # A system message without content only changes settings, and may stand anywhere.
    spoken = [(i, message) for i, message in enumerate(messages) if message.get("content")]
    _check_roles(spoken)
    _check_pairing(spoken)


def _check_tools(tools: list[Json]) -> set[str]:
    names = [tool["name"] for tool in tools if "name" in tool]
    if len(set(names)) < len(names):
        raise Rejected("tools: Tool names must be unique.")
    for name in names:
        if not _TOOL_NAME.fullmatch(name):
            raise Rejected(f"tools: name {name!r} should match pattern '^{_TOOL_NAME.pattern}$'")
    deferred = [tool for tool in tools if tool.get("defer_loading")]
    if tools and len(deferred) == len(tools):
        raise Rejected("tools: At least one tool must have defer_loading=false. All tools cannot be deferred.")
    if any(tool.get("cache_control") for tool in deferred):
        raise Rejected("tools: a tool with defer_loading=true cannot have cache_control")
    return set(names)


def _check_message(message: Json, path: str, declared: set[str]) -> None:
    role, content = message["role"], blocks(message.get("content"))
    if role not in ("user", "assistant", "system"):
        raise Rejected(f"{path}.role: unexpected role {role!r}")
    if not content and not (role == "system" and message.get("output_config")):
        raise Rejected(f"{path}: all messages must have non-empty content")
    for j, block in enumerate(content):
        kind, where = block["type"], f"{path}.content.{j}"
        if _ONLY_IN.get(kind, role) != role:
            raise Rejected(f"{where}: `{kind}` blocks can only be in `{_ONLY_IN[kind]}` messages")
        _check_text(block, where)
        if kind == "tool_use" and not (_TOOL_USE_ID.fullmatch(block["id"]) and isinstance(block["input"], dict)):
            raise Rejected(f"{where}: `tool_use` needs an id that matches '^{_TOOL_USE_ID.pattern}$', and an object")
        if kind == "tool_result":
            _check_result(block, where)
        if kind in THINKING and block.get("cache_control"):
            raise Rejected(f"{where}: cache_control cannot be set on `{kind}` blocks")
        if kind == "tool_addition" and block["tool"]["type"] == "tool_definition":
            declared.add(block["tool"]["definition"].get("name"))
        for name in referenced_tools(block):
            if name not in declared:
                raise Rejected(f"{where}: Tool reference '{name}' not found in available tools")


def _check_text(block: Json, where: str) -> None:
    if block["type"] == "text" and (not block["text"] or block["text"].isspace()):
        raise Rejected(f"{where}: text content blocks must contain non-whitespace text")


def _check_result(result: Json, where: str) -> None:
    content = inner_blocks(result)
    if result.get("is_error") and not content:
        raise Rejected(f"{where}: content cannot be empty if `is_error` is true")
    if result.get("is_error") and "status" in result:
        raise Rejected(f"{where}: `status` cannot accompany `is_error`")
    if isinstance(result.get("content"), list):
        for block in content:
            _check_text(block, where)
    kinds = {block["type"] for block in content}
    if len(kinds) > 1 and (alone := kinds & {"tool_reference", "search_result"}):
        raise Rejected(f"{where}: `{min(alone)}` blocks cannot be mixed with other content")


def _check_roles(messages: list[tuple[int, Json]]) -> None:
    roles = [message["role"] for _, message in messages]
    if roles[:1] != ["user"]:
        raise Rejected("messages: the first message must use the `user` role")
    if roles[-1] == "assistant":
        raise Rejected("This model does not support prefill. The conversation must end with a user message.")
    for n, (i, _) in enumerate(messages):
        if roles[n] == "system" and (roles[n - 1] == "assistant" or roles[n + 1 : n + 2] == ["user"]):
            raise Rejected(f"messages.{i}: a `system` message must follow a `user` turn and precede an `assistant` one")


def _check_pairing(messages: list[tuple[int, Json]]) -> None:
    """Every call is answered at the start of the next turn. Neighbours with the same role are one turn."""
    calls: Counter[str] = Counter()
    waiting: set[str] = set()
    for role, group in groupby(messages, key=lambda pair: pair[1]["role"]):
        turn = [(i, block) for i, message in group for block in blocks(message["content"])]
        leading = True
        for i, block in turn:
            if block["type"] != "tool_result":
                leading = False
                continue
            call = block["tool_use_id"]
            if call not in waiting and not ("status" in block and call in calls):
                raise Rejected(f"messages.{i}: unexpected `tool_use_id` found in `tool_result` blocks: {call}")
            if leading:
                waiting.discard(call)
        if waiting:
            raise Rejected(
                f"messages.{turn[0][0]}: `tool_use` ids were found without `tool_result` blocks immediately after: "
                + ", ".join(sorted(waiting))
            )
        if role == "assistant":
            made = [block["id"] for _, block in turn if block["type"] == "tool_use"]
            calls.update(made)
            if any(calls[call] > 1 for call in made):
                raise Rejected(f"messages.{turn[0][0]}: `tool_use` ids must be unique")
            waiting = set(made)
