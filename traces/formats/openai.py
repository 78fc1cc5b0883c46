"""The items of OpenAI's APIs as a trace's blocks. The proxy's own dialects read them, so both see the same."""

from pager.core.history import Block, Kind
from pager.core.plain import Json
from pager.core.sizes import BYTES_PER_TOKEN
from pager.dialects import rawjson
from pager.dialects.openai import chat
from pager.dialects.openai.items import place_of, read_item
from traces.fields import listed, string, text

PROVIDER = "openai"
CHAT_ROLES = ("system", "developer", "user", "assistant", "tool")
_UNKNOWN = "unknown"  # as a type or a field, it keeps an exchange in the view
_LITELLMS_FIELDS = ("provider_specific_fields", "thinking_blocks")  # it adds them to replies, and doesn't send them on


def as_blocks(block: Block) -> list[Json]:
    unknown = {_UNKNOWN: True} if block.opaque else {}
    match block.kind:
        case Kind.TEXT:
            return [text(block.text) | unknown] if block.text.strip() else []
        case Kind.THINKING:  # only its size matters
            return [{"type": "thinking", "thinking": "." * (block.tokens * BYTES_PER_TOKEN), "signature": "."}]
        case Kind.TOOL_CALL:
            return [{"type": "tool_use", "id": block.call_id, "name": block.tool, "input": block.arguments} | unknown]
        case Kind.RESULT:
            images = [{"type": "image", "source": {"type": "url", "url": ""}} for _ in block.media]
            content = [text(block.text), *images] if images else block.text
            result = {"type": "tool_result", "tool_use_id": block.call_id, "content": content}
            return [result | ({"is_error": True} if block.error else {}) | unknown]
    return [{"type": _UNKNOWN, "was": str(rawjson.load(block.wire).get("type"))}]


def as_message(dialect: str, item: Json) -> Json:
    """Instructions are taken for the user's words: neither can leave. Raises `Undecodable`."""
    wire = rawjson.dump({key: value for key, value in item.items() if key not in _LITELLMS_FIELDS})
    kind, role = str(item.get("type") or ""), str(item.get("role") or "")
    if dialect == chat.Chat.name:
        place, blocks = chat.place_of(kind, role), chat.read_message(wire)
    else:
        place, blocks = place_of(kind, role), [read_item(wire)]
    content = [made for block in blocks for made in as_blocks(block)] if kind != "additional_tools" else []
    return {"role": "assistant" if place == "reply" else "user", "content": content}


def reply_of(dialect: str, response: Json) -> list[Json]:
    match response:
        case {"choices": [{"message": dict(message)}, *_]}:
            return list(as_message(dialect, message | {"role": "assistant"})["content"])
        case {"output": list(items), "status": "completed" | "incomplete"}:
            return [block for item in items if isinstance(item, dict) for block in as_message(dialect, item)["content"]]
    return []


def tools_of(declared: object) -> list[Json]:
    """The tools that the client runs, in the Messages API's form. The server's, which may hold keys, are left out."""
    tools = []
    for tool in listed(declared):
        [inner, *_] = listed([tool.get("function"), tool.get("custom"), tool])
        if tool.get("type") == "namespace":
            tools += tools_of(tool.get("tools"))
        elif name := string(inner.get("name")):
            schema = inner.get("parameters") or inner.get("input_schema") or {}
            tools.append({"name": name, "description": inner.get("description", ""), "input_schema": schema})
    return tools
