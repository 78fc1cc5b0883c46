"""An agent with its own loop, on the `openai` SDK. It reads files in the current folder.

ctxpager run -- python examples/openai_agent.py "What does setup.py do?" "And the tests?"
"""

import json
import sys
import uuid
from pathlib import Path

import openai

TOOLS = [
    {
        "type": "function",
        "name": "read_file",
        "description": "Read a text file.",
        "parameters": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
    }
]


def use(tool, arguments):
    if tool.startswith("mcp__ctxpager__"):
        return "ok"  # 2. Answer ctxpager's tools with any text. It puts the page in its place.
    path = Path(json.loads(arguments)["path"]).resolve()
    return path.read_text() if path.is_file() and path.is_relative_to(Path.cwd()) else "Error: no such file here."


# 1. Opt in, with a name for this conversation.
client = openai.OpenAI(default_headers={"x-ctxpager-session": str(uuid.uuid4())})
items = []  # the whole history: with previous_response_id it would stay on the server, where nothing can be paged
for prompt in sys.argv[1:]:
    added = [{"role": "user", "content": prompt}]
    while added:
        items += added
        response = client.responses.create(
            model="gpt-6.1-sol", tools=TOOLS, input=items, store=False, include=["reasoning.encrypted_content"]
        )
        items += response.output
        added = [
            {"type": "function_call_output", "call_id": call.call_id, "output": use(call.name, call.arguments)}
            for call in response.output
            if call.type == "function_call"
        ]
    print(response.output_text)
