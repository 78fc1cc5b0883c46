"""What can be read from a tool's name."""

import re

OUR_TOOLS = "mcp__ctxpager__"  # begins the name of each
_MCP = re.compile(r"mcp__(.+?)__(.+)", re.DOTALL)


def split_name(name: str) -> tuple[str, str]:
    """The server, which is empty for one of the agent's own tools, and the tool's name there."""
    found = _MCP.fullmatch(name)
    return (found[1], found[2]) if found else ("", name)


def is_mcp(name: str) -> bool:
    return bool(_MCP.fullmatch(name))
