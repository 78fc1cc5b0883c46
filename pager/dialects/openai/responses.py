"""The Responses API."""

import dataclasses
from collections.abc import Buffer, Mapping, Sequence
from typing import Any

from pager.core.history import Block, Caller, Kind, Message, Purpose, Request, Role
from pager.dialects import rawjson
from pager.dialects.base import Reply
from pager.dialects.openai import replies
from pager.dialects.openai.content import TEXT_PARTS, write_content
from pager.dialects.openai.dialect import OpenAI, read_tool, tools_in
from pager.dialects.openai.items import place_of, read_item
from pager.dialects.openai.requests import Grammar, Read
from pager.dialects.reading import member

_SECRETS = ("authorization", "headers", "domain_secrets")  # in the definition of a tool that the server runs


class Responses(OpenAI):
    name = "responses"
    paths: Mapping[str, Purpose] = {
        "/responses": Purpose.MAIN,
        "/responses/compact": Purpose.SIDE,
        "/responses/input_tokens": Purpose.COUNT,
    }
    _grammar = Grammar("input", place_of, lambda wire: [read_item(wire)], joined=("reply", "results"))

    def decode(self, body: bytes, caller: Caller, earlier: Request | None) -> Request:
        request = super().decode(body, caller, earlier)
        last = request.history[-1].message.blocks[-1]
        if caller.purpose is Purpose.MAIN and last.kind is Kind.OTHER and _type(last.wire) == "compaction_trigger":
            request.caller = dataclasses.replace(request.caller, purpose=Purpose.SIDE)
        return request

    def encode(self, request: Request, tools: Sequence[Block], messages: Sequence[Message]) -> bytes:
        view, head = dict(request.envelope), rawjson.items(request.envelope["input"])
        declared = rawjson.array([tool.wire for tool in tools])
        if _tools_are_an_item(view, head):
            head[0] = rawjson.record(rawjson.members(head[0]) | {"tools": declared})
        else:
            view["tools"] = declared
        return rawjson.record(view | {"input": rawjson.array([*head, *[message.wire for message in messages]])})

    def reply(self, body: bytes) -> Reply:
        return replies.read_response(body)

    def whole_reply(self, body: bytes) -> bytes:
        return replies.whole_response(body)

    def answer(self, body: bytes) -> str:
        return replies.response_answer(body)

    def block(self, wire: bytes) -> Block:
        return read_item(wire)

    def tool(self, name: str, description: str, schema: str) -> Block:
        # Strict is the default here, and would make every argument required.
        fields = {"type": "function", "name": name, "description": description, "strict": False}
        return read_tool(rawjson.record(rawjson.members(rawjson.dump(fields)) | {"parameters": schema.encode()}))

    def tool_call(self, label: str, tool: str, arguments: Mapping[str, Any], call_id: str = "") -> Block:
        call = {"call_id": call_id or f"call_{label}", "name": tool, "arguments": rawjson.dump(arguments).decode()}
        return read_item(rawjson.dump({"type": "function_call", **call}))

    def result(self, call_id: str, parts: Sequence[Block], *, error: bool = False, like: Block | None = None) -> Block:
        wire = like.wire if like else rawjson.dump({"type": "function_call_output", "call_id": call_id})
        fields = rawjson.members(wire)
        fields["output"] = write_content(parts, "input_text")
        if member(fields, "type") == "shell_call_output":
            outcome = {"type": "exit", "exit_code": int(error)}
            fields["output"] = rawjson.dump([{"stdout": member(fields, "output"), "stderr": "", "outcome": outcome}])
        if "call_id" in fields:
            fields.pop("id", None)  # it names the output as it was
        return read_item(rawjson.record(fields))

    def message(self, role: Role, blocks: Sequence[Block], like: Message | None = None) -> Message:
        items = [
            rawjson.dump({"role": role, "content": block.text})
            if block.kind is Kind.TEXT and _type(block.wire) in TEXT_PARTS
            else block.wire
            for block in blocks
        ]
        return Message(role, tuple(blocks), b",".join(items), bool(like and like.opaque))

    def redacted(self, item: bytes) -> bytes:
        if not any(b'"%b"' % name.encode() in item for name in _SECRETS):
            return item
        value = rawjson.load(item)
        return item if (bare := _without_secrets(value)) == value else rawjson.dump(bare)

    def _preamble(self, read: Read, head: tuple[Block, ...]) -> tuple[list[Buffer], tuple[Block, ...]]:
        tools = tools_in(read.envelope.get("tools"))
        if _tools_are_an_item(read.envelope, [block.wire for block in head]):
            tools, head = tools_in(rawjson.members(head[0].wire).get("tools")), head[1:]
        instructions = member(read.envelope, "instructions")
        return tools, (self.text(str(instructions)), *head) if instructions else head


def _tools_are_an_item(envelope: Mapping[str, Buffer], head: Sequence[Buffer]) -> bool:
    """Codex declares them so for its newer models, and ours must then be declared there too."""
    return bool(head) and _type(head[0]) == "additional_tools" and not tools_in(envelope.get("tools"))


def _type(item: Buffer) -> Any:
    return member(rawjson.members(item), "type")


def _without_secrets(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_secrets(item) for item in value]
    if isinstance(value, dict) and value.get("type") != "function":
        return {key: _without_secrets(item) for key, item in value.items() if key not in _SECRETS}
    return value
