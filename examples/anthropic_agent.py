"""An agent with its own loop, on the `anthropic` SDK. It reads files in the current folder.

ctxpager run -- python examples/anthropic_agent.py "What does setup.py do?" "And the tests?"
"""

import sys
import uuid
from pathlib import Path

import anthropic

TOOLS = [
    {
        "name": "read_file",
        "description": "Read a text file.",
        "input_schema": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
    }
]


def use(tool, arguments):
    if tool.startswith("mcp__ctxpager__"):
        return "ok"  # 2. Answer ctxpager's tools with any text. It puts the page in its place.
    path = Path(arguments["path"]).resolve()
    return path.read_text() if path.is_file() and path.is_relative_to(Path.cwd()) else "Error: no such file here."


# 1. Opt in, with a name for this conversation.
client = anthropic.Anthropic(default_headers={"x-ctxpager-session": str(uuid.uuid4())})
messages = []
for prompt in sys.argv[1:]:
    content = prompt
    while content:
        messages.append({"role": "user", "content": content})
        reply = client.messages.create(
            model="claude-sonnet-5-6",
            max_tokens=8000,
            tools=TOOLS,
            messages=messages,
            cache_control={"type": "ephemeral"},
        )
        messages.append({"role": "assistant", "content": reply.content})
        content = [
            {"type": "tool_result", "tool_use_id": call.id, "content": use(call.name, call.input)}
            for call in reply.content
            if call.type == "tool_use"
        ]
    print(*[block.text for block in reply.content if block.type == "text"])
