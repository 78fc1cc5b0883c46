"""The dialect's face to the engine, and the writing of what we put into a view."""

import dataclasses
from collections.abc import Buffer, Mapping, Sequence
from typing import Any

from pager.core.cache import ONE_HOUR
from pager.core.history import Block, Caller, Kind, Message, Purpose, Request, Role
from pager.core.models import Models
from pager.core.tool_names import OUR_TOOLS
from pager.dialects import rawjson
from pager.dialects.base import Definition, Reply
from pager.dialects.messages.blocks import marker_ttl, page_text, read_block, read_tool
from pager.dialects.messages.requests import is_attribution, read_request
from pager.dialects.messages.responses import read_answer, read_reply, whole_reply

_MARKER = "cache_control"


class Messages:
    name = "messages"
    provider = "anthropic"
    paths: Mapping[str, Purpose] = {"/v1/messages": Purpose.MAIN, "/v1/messages/count_tokens": Purpose.COUNT}
    feature_headers: Sequence[str] = ("anthropic-version", "anthropic-beta")
    secret_members: Sequence[str] = ("mcp_servers",)
    max_tools = 10_000

    def __init__(self, models: Models) -> None:
        self._models = models
        self._image_limit = models[""].image_tokens

    def decode(self, body: bytes, caller: Caller, earlier: Request | None) -> Request:
        return read_request(body, caller, earlier, self._models)

    def encode(self, request: Request, tools: Sequence[Block], messages: Sequence[Message]) -> bytes:
        view = {"tools": rawjson.array([t.wire for t in tools]), "messages": rawjson.array([m.wire for m in messages])}
        if request.pruned and (ours := [tool.tool for tool in tools if tool.tool.startswith(OUR_TOOLS)]):
            view["context_management"] = _sparing(request.envelope["context_management"], ours)
        return rawjson.record({**request.envelope, **view})

    def reply(self, body: bytes) -> Reply:
        return read_reply(body)

    def whole_reply(self, body: bytes) -> bytes:
        return whole_reply(body)

    def redacted(self, item: bytes) -> bytes:
        return item

    def answer(self, body: bytes) -> str:
        return read_answer(body)

    def block(self, wire: bytes) -> Block:
        return read_block(wire, self._image_limit)

    def page_text(self, wire: bytes) -> str | None:
        return page_text(wire)

    def text(self, text: str) -> Block:
        return self.block(rawjson.dump({"type": "text", "text": text}))

    def tool(self, name: str, description: str, schema: str) -> Block:
        fields = {"name": rawjson.dump(name), "description": rawjson.dump(description), "input_schema": schema.encode()}
        return read_tool(rawjson.record(fields))

    def read_tool(self, wire: bytes) -> Block:
        return read_tool(wire)

    def definition(self, tool: Block) -> Definition:
        fields = rawjson.load(tool.wire)
        return Definition(tool.tool, str(fields.get("description") or ""), fields.get("input_schema"))

    def deferred(self, tool: Block) -> Block:
        fields = rawjson.members(tool.wire)
        fields.pop(_MARKER, None)
        wire = rawjson.record(fields | {"defer_loading": b"true"})
        return dataclasses.replace(tool, wire=wire, markers=(), deferred=True)

    def described(self, tool: Block, more: str) -> Block:
        description = rawjson.dump(f"{self.definition(tool).description}\n\n{more}")
        return read_tool(rawjson.record(rawjson.members(tool.wire) | {"description": description}))

    def reference(self, name: str) -> Block:
        return self.block(rawjson.dump({"type": "tool_reference", "tool_name": name}))

    def tool_call(self, label: str, tool: str, arguments: Mapping[str, Any], call_id: str = "") -> Block:
        return self.block(
            rawjson.dump({"type": "tool_use", "id": call_id or f"toolu_{label}", "name": tool, "input": arguments})
        )

    def result(self, call_id: str, parts: Sequence[Block], *, error: bool = False, like: Block | None = None) -> Block:
        fields: dict[str, Buffer] = {"type": b'"tool_result"', "tool_use_id": rawjson.dump(call_id)}
        if len(parts) == 1 and parts[0].kind is Kind.TEXT:
            fields["content"] = rawjson.dump(parts[0].text)
        else:
            fields["content"] = rawjson.array([_with_marker(part, 0) if part.markers else part.wire for part in parts])
        if error:
            fields["is_error"] = b"true"
        return self.block(rawjson.record(fields))

    def message(self, role: Role, blocks: Sequence[Block], like: Message | None = None) -> Message:
        opaque = bool(like and like.opaque)
        fields = rawjson.members(like.wire) if like and opaque else {"role": rawjson.dump(role)}
        fields["content"] = rawjson.array([block.wire for block in blocks])
        return Message(role, tuple(blocks), rawjson.record(fields), opaque)

    def retimed(self, request: Request, system: Mapping[int, int], automatic: int) -> Request:
        envelope = dict(request.envelope)
        if system:
            parts = rawjson.items(envelope["system"])
            places = [place for place, part in enumerate(parts) if not is_attribution(self.block(bytes(part)))]
            for index, ttl in system.items():
                parts[places[index]] = _with_marker(request.system[index], ttl)
            envelope["system"] = rawjson.array(parts)
        if automatic:
            envelope[_MARKER] = _retimed(rawjson.load(envelope[_MARKER]), automatic)
        return dataclasses.replace(request, envelope=envelope)

    def marked(self, block: Block, ttl: int) -> Block:
        return dataclasses.replace(block, wire=_with_marker(block, ttl), markers=(ttl,) if ttl else ())


def _sparing(management: Buffer, tools: Sequence[str]) -> bytes:
    """The client's orders for the server to clear old results, with those of these tools exempt: ledgers are such."""
    orders = rawjson.load(management)
    edits = orders.get("edits") if isinstance(orders, dict) else None
    for edit in edits if isinstance(edits, list) else ():
        if isinstance(edit, dict) and str(edit.get("type")).startswith("clear_tool_uses"):
            exempt = edit.get("exclude_tools") or []
            if isinstance(exempt, list):
                edit["exclude_tools"] = exempt + [tool for tool in tools if tool not in exempt]
    return rawjson.dump(orders)


def _with_marker(block: Block, ttl: int) -> bytes:
    fields = rawjson.members(block.wire)
    marker = rawjson.load(fields.pop(_MARKER, b"null"))
    if ttl:
        fields[_MARKER] = _retimed(marker if marker_ttl(marker) else {"type": "ephemeral"}, ttl)
    return rawjson.record(fields)


def _retimed(marker: dict[str, Any], ttl: int) -> bytes:
    marker.pop("ttl", None)
    return rawjson.dump(marker | {"ttl": "1h"} if ttl == ONE_HOUR else marker)
