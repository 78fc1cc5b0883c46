"""Which of a client's own tools may be deferred."""

import re
from collections.abc import Iterator

from pager.core import traits
from pager.core.history import Block, Kind, Request
from pager.core.tool_names import is_mcp
from pager.engine.planning.situation import Situation
from pager.engine.render.tools import clients_tools
from pager.engine.state.tool_usage import Habits

_LEAST_TOOL = 400  # tokens; a smaller tool is not worth its line and the risk of a search
_MEANT_AS_TOOL = re.compile(r"`(\w+)`|\b(\w+) tool\b")  # in a memory file, a bare "Workflow" is mostly a heading


def defers_by_itself(request: Request) -> bool:
    """Whether the client has a search for tools, beside which ours would be a second."""
    return any(tool.deferred or traits.TOOL_SEARCH.match(tool.tool) for tool in request.tools)


def seldom_called(situation: Situation, habits: Habits) -> list[Block]:
    """Never a tool of everyday work, one that the user often calls, or one that this conversation has named."""
    scope, called = situation.options.defer, {entry.tool for entry in situation.table.entries}

    def is_seldom(name: str) -> bool:
        if traits.is_known_tool(name):
            return scope in ("seldom", "all") and traits.tool(name).seldom and not habits.often(name)
        return scope == "all" and not is_mcp(name) and habits.never(name)

    tools = [tool for name, tool in clients_tools(situation.request).items() if is_seldom(name) and name not in called]
    asked = "\n".join(_instructions(situation)) if tools else ""
    return [tool for tool in tools if tool.tokens >= _LEAST_TOOL and not _names(asked, tool.tool)]


def _names(text: str, tool: str) -> bool:
    return tool in text and re.search(rf"\b{re.escape(tool)}\b", text) is not None  # the pattern alone is slow


def _instructions(situation: Situation) -> Iterator[str]:
    """Prompts, memory files, and the commands and skills that were invoked. Not the client's lists of all tools."""
    for link in situation.request.history:
        if link.message.role == "user":
            texts = [block.text for block in link.message.blocks if block.kind is Kind.TEXT]
            yield from (traits.ASIDE.sub("", text) for text in texts)
            for text in filter(traits.MEMORY_FILE.search, texts):
                yield from map("".join, _MEANT_AS_TOOL.findall(text))
    yield from (entry.result.text for entry in situation.table.entries if traits.tool(entry.tool).holds == "always")
