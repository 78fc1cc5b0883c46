"""The MCP server that makes a recall, or a search for tools, look like any other tool call to the agent's user.

It answers every call with a constant, which the proxy replaces with the page on its way upstream. The agent waits for
it at each start, so it is run as a plain script, in isolated mode, and imports only the standard library.
"""

import json
import sys
from typing import Any

COMMAND = [sys.executable, "-I", "-S", __file__]
ANSWER = (  # the person sees it under each recall, and the model only if the proxy was bypassed
    "[ctxpager gives the model what it asked for, in place of this line. "
    "A model that reads this should make the original call again.]"
)
RECALL = {
    "name": "recall",
    "description": "Bring back an earlier tool call and its result, which ctxpager moved out of the context.",
    "inputSchema": {
        "type": "object",
        "properties": {
            "page": {"type": "string"},
            "query": {"type": "string"},
            "offset": {"type": "integer"},
            "limit": {"type": "integer"},
            "then": {"type": "string"},
        },
    },
    "annotations": {"readOnlyHint": True, "openWorldHint": False},
}
FIND_TOOLS = RECALL | {
    "name": "find_tools",
    "description": "Load the definitions of tools that ctxpager has deferred.",
    "inputSchema": {"type": "object", "properties": {"query": {"type": "string"}}},
}
PROTOCOL_VERSION = "2025-06-18"
PARSE_ERROR, METHOD_NOT_FOUND = -32700, -32601


def outcome(request: dict[str, Any]) -> dict[str, Any]:
    match request:
        case {"method": "initialize"}:
            server = {"name": "ctxpager", "version": "1"}
            return {
                "result": {"protocolVersion": PROTOCOL_VERSION, "capabilities": {"tools": {}}, "serverInfo": server}
            }
        case {"method": "tools/list"}:
            return {"result": {"tools": [RECALL, FIND_TOOLS]}}
        case {"method": "tools/call"}:
            return {"result": {"content": [{"type": "text", "text": ANSWER}]}}
        case {"method": "ping"}:
            return {"result": {}}
        case _:
            return {"error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}


def reply(line: bytes) -> dict[str, Any] | None:
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return {"id": None, "error": {"code": PARSE_ERROR, "message": "Parse error"}}
    match message:
        case {"id": identifier, "method": _}:
            return {"id": identifier, **outcome(message)}
        case _:  # a notification
            return None


def main() -> None:
    for line in sys.stdin.buffer:
        if line.strip() and (message := reply(line)):
            print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


if __name__ == "__main__":
    main()
