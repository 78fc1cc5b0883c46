"""A captured request, made fit to ask again.

Both ways of asking lose all earlier thinking. It is bound to the view that it was made in, so the full history can't
carry it; and if only the view did, the comparison would be of two changes at once.
"""

from pager.core.plain import Json
from pager.core.tool_names import OUR_TOOLS
from pager.doctor.standin.shape import THINKING, blocks
from pager.engine.plan.wording import WORDING

MAX_OUTPUT = 16_000  # tokens
_KEPT = ("model", "system", "tools", "tool_choice", "thinking", "output_config", "temperature", "top_p", "top_k")
_OF_ENVELOPES = ("anthropic_version", "anthropic_beta")
_HARMLESS_TOOLS = ("custom", "bash_", "text_editor_", "computer_", "memory_", "tool_search_")


def runs_tools(body: Json) -> bool:
    """Whether the API itself might run one of its tools, such as a web search."""
    return not all(str(tool.get("type") or "custom").startswith(_HARMLESS_TOOLS) for tool in body.get("tools", ()))


def is_ours(block: Json) -> bool:
    return block.get("type") == "tool_use" and str(block.get("name")).startswith(OUR_TOOLS)


def answers_recall(body: Json) -> bool:
    replies = [message for message in body["messages"] if message["role"] == "assistant"]
    return bool(replies) and any(map(is_ours, blocks(replies[-1]["content"])))


def without_recalls(body: Json) -> Json:
    """The history that there would have been without paging. The client's holds our calls, answered with errors."""
    messages: list[Json] = []
    ours = set[str]()
    for message in body["messages"]:
        content = blocks(message.get("content"))
        ours.update(block["id"] for block in content if is_ours(block))
        rest = [block for block in content if not is_ours(block) and block.get("tool_use_id") not in ours]
        only_recalled = any(map(is_ours, content)) and all(block["type"] != "tool_use" for block in rest)
        if only_recalled or (content and not rest):
            continue
        # What the client said beside a dropped error joins the user's last message, before any system message.
        before = next((other for other in reversed(messages) if other["role"] != "system"), None)
        if before and before["role"] == message["role"] == "user":
            before["content"] = [*before["content"], *rest]
        else:
            messages.append(message | {"content": rest})
    tools = [tool for tool in body.get("tools", ()) if not str(tool.get("name")).startswith(OUR_TOOLS)]
    return body | {"messages": messages, "tools": tools}


def to_ask(body: Json) -> Json:
    """With one five-minute cache marker, at the end: a request is only ever repeated or extended at once."""
    asked = {key: body[key] for key in (*_KEPT, *_OF_ENVELOPES) if body.get(key) is not None}
    for key in asked.keys() & {"system", "tools"}:
        asked[key] = list(map(_unmarked, blocks(asked[key])))
    messages = []
    for message in body["messages"]:
        content = [_unmarked(block) for block in blocks(message.get("content")) if block["type"] not in THINKING]
        if not content and message["role"] == "assistant":
            content = [{"type": "text", "text": WORDING.filler}]
        messages.append(message | {"content": content})
    last = next(message for message in reversed(messages) if message["role"] == "user")
    last["content"][-1]["cache_control"] = {"type": "ephemeral"}
    budget = int(asked.get("thinking", {}).get("budget_tokens", 0))
    most = min(int(body.get("max_tokens", MAX_OUTPUT)), budget + MAX_OUTPUT)
    return asked | {"messages": messages, "max_tokens": most}


def _unmarked(block: Json) -> Json:
    return {key: value for key, value in block.items() if key != "cache_control"}
