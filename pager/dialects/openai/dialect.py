"""What the two dialects do alike. Their caches are automatic, so neither ever sets a marker."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Buffer, Mapping, Sequence

from pager.core.events import NO_TOOLS
from pager.core.history import Block, Caller, Kind, Request
from pager.core.models import Models
from pager.dialects import rawjson
from pager.dialects.base import Definition, Unpageable
from pager.dialects.openai.content import load_object, meaning, text_part
from pager.dialects.openai.requests import Grammar, Read, request_of
from pager.dialects.reading import text_of_page, wire_tokens

_CLIENT_RUN = ("function", "custom", "namespace", "shell", "local_shell", "apply_patch")


class OpenAI(ABC):
    name: str
    provider = "openai"
    feature_headers: Sequence[str] = ("openai-beta",)
    secret_members: Sequence[str] = ()
    _grammar: Grammar

    def __init__(self, models: Models) -> None:
        self._models = models.assuming(self.provider)

    def decode(self, body: bytes, caller: Caller, earlier: Request | None) -> Request:
        read = self._grammar.read(body, earlier)
        sources = (self._grammar.key, "tools", "instructions")
        if earlier and all(read.envelope.get(key) == earlier.envelope.get(key) for key in sources):
            tools, system = earlier.tools, earlier.system
        elif read.head is None:
            return self.decode(body, caller, None)
        else:
            wires, system = self._preamble(read, read.head)
            tools = tuple(map(read_tool, wires))
            if all(load_object(wire).get("type") not in _CLIENT_RUN for wire in wires):
                raise Unpageable(NO_TOOLS)
        return request_of(read, tools, system, dataclasses.replace(caller, dialect=self.name), self._models)

    @abstractmethod
    def block(self, wire: bytes) -> Block: ...

    def page_text(self, wire: bytes) -> str | None:
        return text_of_page(self.block(wire))

    def text(self, text: str) -> Block:
        return text_part(text)

    def read_tool(self, wire: Buffer) -> Block:
        return read_tool(wire)

    def definition(self, tool: Block) -> Definition:
        fields = load_object(tool.wire)
        fields = inner if isinstance(inner := fields.get("function"), dict) else fields
        return Definition(tool.tool, str(fields.get("description", "")), fields.get("parameters"))

    def retimed(self, request: Request, system: Mapping[int, int], automatic: int) -> Request:
        return request

    def marked(self, block: Block, ttl: int) -> Block:
        return block

    def redacted(self, item: bytes) -> bytes:
        return item

    @abstractmethod
    def _preamble(self, read: Read, head: tuple[Block, ...]) -> tuple[list[Buffer], tuple[Block, ...]]:
        """The definitions of the tools, and the system prompt."""


def tools_in(wire: Buffer | None) -> list[Buffer]:
    return [] if wire is None or bytes(wire) == b"null" else rawjson.items(wire)


def read_tool(wire: Buffer) -> Block:
    """Any but a plain function is opaque. A namespace is named by what the names of its tools begin with."""
    tool = load_object(wire)
    kind = str(tool.get("type"))
    inner = tool.get(kind)
    name = str((inner if isinstance(inner, dict) else tool).get("name", kind))
    return Block(
        Kind.TOOL,
        wire,
        meaning(tool),
        wire_tokens(wire),
        tool=name.removesuffix("__") + "__" if kind == "namespace" else name,
        opaque=kind != "function",
        deferred=bool(tool.get("defer_loading")),
    )
