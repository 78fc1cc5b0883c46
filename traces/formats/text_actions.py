"""For agents whose model writes its command into the text of its reply, and whose tools are not recorded."""

import re
from collections.abc import Iterable

from pager.core.plain import Json
from traces.fields import tool_use
from traces.steps import Step

_OPENING = re.compile(r"(?:```\w*|<\w+>)\s*$")
_CLOSING = re.compile(r"\s*(?:```|</\w+>)\s*")


def as_tool_call(reply: list[Json], action: str, use: str) -> list[Json]:
    """Move the action from the text of a reply into a call, so that it is counted once."""
    thoughts = [b | {"text": _without(action, b["text"])} if b["type"] == "text" else b for b in reply]
    return [*(block for block in thoughts if block.get("text") != ""), tool_use(use, "bash", {"command": action})]


def tools_used(steps: Iterable[Step]) -> list[Json]:
    """Bare definitions of the tools that were called, since a request must declare them."""
    used = {block["name"] for step in steps for block in step.reply if block["type"] == "tool_use"}
    return [{"name": tool, "input_schema": {"type": "object"}} for tool in sorted(used)]


def _without(action: str, said: str) -> str:
    before, _, after = said.rpartition(action)
    opening = _OPENING.search(before)
    return before[: opening.start()].rstrip() if opening and _CLOSING.fullmatch(after) else said
