"""The Chat Completions API. An assistant's message is taken apart into blocks; any other is one block."""

from collections.abc import Buffer, Mapping, Sequence
from typing import Any

from pager.core import sizes
from pager.core.history import Block, Kind, Message, Purpose, Request, Role
from pager.dialects import rawjson
from pager.dialects.base import Reply
from pager.dialects.openai import replies
from pager.dialects.openai.content import (
    call_block,
    load_object,
    meaning,
    other,
    parse_arguments,
    read_content,
    read_part,
    read_speech,
    result_block,
    text_part,
    write_content,
)
from pager.dialects.openai.dialect import OpenAI, read_tool, tools_in
from pager.dialects.openai.requests import Grammar, Place, Read
from pager.dialects.reading import Json, member

_PLACES: dict[str, Place] = {
    "user": "prompt",
    "system": "instruction",
    "developer": "instruction",
    "assistant": "reply",
    "tool": "results",
}
_THINKING = ("reasoning_details", "reasoning_content", "reasoning")  # OpenRouter's, vLLM's and Ollama's
_SPEECH = {"role", "content", "name"}
_REPLY = {*_SPEECH, *_THINKING, "tool_calls", "parsed"}
_CALL = {"id", "type", "index", "function", "custom"}
_FUNCTION = {"name", "arguments", "parsed_arguments", "input"}


def place_of(kind: str, role: str) -> Place:
    return _PLACES.get(role, "unknown")


def read_message(wire: Buffer) -> list[Block]:
    message = load_object(wire)
    match message:
        case {"role": "assistant"}:
            return _read_reply(wire, message)
        case {"role": "tool", "tool_call_id": str(call_id)}:
            text, others, opaque = read_content(wire, message, "content")
            unknown = not message.keys() <= {*_SPEECH, "tool_call_id"}
            return [result_block(wire, call_id, text, others, opaque=opaque or unknown)]
        case {"role": "user" | "system" | "developer"}:
            return [read_speech(wire, message, _SPEECH)]
    return [other(wire, message)]


def _read_reply(wire: Buffer, message: Json) -> list[Block]:
    blocks = []
    if thinking := {key: message[key] for key in _THINKING if message.get(key)}:
        tokens = sizes.text_tokens(str(next(iter(thinking.values()))))  # the others repeat it
        blocks.append(Block(Kind.THINKING, rawjson.dump(thinking), meaning(thinking), tokens))
    text, others, opaque = read_content(wire, message, "content")
    if text:
        blocks.append(text_part(text))
    blocks += others
    if isinstance(message.get("tool_calls"), list):
        blocks += map(_read_call, rawjson.items(rawjson.members(wire)["tool_calls"]))
    if (unknown := {key: value for key, value in message.items() if key not in _REPLY}) or opaque:
        blocks.append(other(rawjson.dump(unknown), unknown))
    return blocks


def _read_call(wire: Buffer) -> Block:
    call = load_object(wire)
    match call:
        case {"id": str(call_id), "function": {"name": str(tool)} as inner}:
            arguments = parse_arguments(inner.get("arguments", ""))
        case {"id": str(call_id), "custom": {"name": str(tool)} as inner}:
            arguments = {"input": inner.get("input", "")}
        case _:
            return other(wire, call)
    return call_block(wire, call_id, tool, arguments, opaque=not (call.keys() <= _CALL and inner.keys() <= _FUNCTION))


class Chat(OpenAI):
    name = "chat"
    paths: Mapping[str, Purpose] = {"/chat/completions": Purpose.MAIN}
    _grammar = Grammar("messages", place_of, read_message, joined=("results",))

    def encode(self, request: Request, tools: Sequence[Block], messages: Sequence[Message]) -> bytes:
        items = [*rawjson.items(request.envelope["messages"]), *[message.wire for message in messages]]
        view = {"tools": rawjson.array([tool.wire for tool in tools]), "messages": rawjson.array(items)}
        return rawjson.record({**request.envelope, **view})

    def reply(self, body: bytes) -> Reply:
        return replies.read_completion(body)

    def whole_reply(self, body: bytes) -> bytes:
        return replies.whole_completion(body)

    def answer(self, body: bytes) -> str:
        return replies.completion_answer(body)

    def block(self, wire: bytes) -> Block:
        fields = rawjson.members(wire)
        if "role" in fields and (blocks := read_message(wire)):
            return blocks[0]
        return _read_call(wire) if "id" in fields else read_part(wire)

    def tool(self, name: str, description: str, schema: str) -> Block:
        fields = {"name": rawjson.dump(name), "description": rawjson.dump(description), "parameters": schema.encode()}
        return read_tool(rawjson.record({"type": b'"function"', "function": rawjson.record(fields)}))

    def tool_call(self, label: str, tool: str, arguments: Mapping[str, Any], call_id: str = "") -> Block:
        function = {"name": tool, "arguments": rawjson.dump(arguments).decode()}
        return _read_call(rawjson.dump({"id": call_id or f"call_{label}", "type": "function", "function": function}))

    def result(self, call_id: str, parts: Sequence[Block], *, error: bool = False, like: Block | None = None) -> Block:
        fields = rawjson.members(like.wire if like else rawjson.dump({"role": "tool", "tool_call_id": call_id}))
        return self.block(rawjson.record(fields | {"content": write_content(parts, "text")}))

    def message(self, role: Role, blocks: Sequence[Block], like: Message | None = None) -> Message:
        wire = _write_reply(blocks, like) if role == "assistant" else b",".join([_whole(role, b) for b in blocks])
        return Message(role, tuple(blocks), wire, bool(like and like.opaque))

    def _preamble(self, read: Read, head: tuple[Block, ...]) -> tuple[list[Buffer], tuple[Block, ...]]:
        return tools_in(read.envelope.get("tools")), head


def _whole(role: Role, block: Block) -> Buffer:
    is_part = block.kind is Kind.TEXT and "role" not in rawjson.members(block.wire)
    return rawjson.dump({"role": role, "content": block.text}) if is_part else block.wire


def _write_reply(blocks: Sequence[Block], like: Message | None) -> bytes:
    """What the blocks share with `like` keeps its bytes."""
    fields = rawjson.members(like.wire if like else b'{"role":"assistant","content":null}')
    if not any(block.kind is Kind.THINKING for block in blocks):
        fields = {key: value for key, value in fields.items() if key not in _THINKING}
    if (texts := [block for block in blocks if block.kind is Kind.TEXT]) and not member(fields, "content"):
        fields["content"] = write_content(texts, "text")
    if (tool_calls := tuple([block for block in blocks if block.kind is Kind.TOOL_CALL])) != (
        like.tool_calls if like else ()
    ):
        fields["tool_calls"] = rawjson.array([tool_call.wire for tool_call in tool_calls])
    return rawjson.record(fields)
