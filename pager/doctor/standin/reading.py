"""One pass over a request: its prompt as the cache sees it, its markers, its size and its thinking.

- Neither the cache nor thinking sees markers, the attribution block, or whether a message's content is a string.
- A deferred tool is outside the prompt until a block refers to it, and is then part of that block.
  Where deferral is ignored, the cache sees it among the tools. What thinking is bound to stays the same.
- Key order matters only to the cache, and only in a tool's input.
- A token is four bytes of JSON. An image or a PDF has a fixed size.
"""

import json
from hashlib import sha256
from itertools import pairwise
from typing import Any, Literal

import msgspec

from pager.core.models import Model
from pager.core.plain import Json
from pager.doctor.standin.prompt import Lifetime, Marker, Prefixes
from pager.doctor.standin.shape import THINKING, Rejected, blocks, inner_blocks, referenced_tools
from pager.doctor.standin.thinking import Thinking, is_foreign

BYTES_PER_TOKEN = 4
ATTACHMENT_TOKENS = 1500
MAX_MARKERS = 4
_ATTRIBUTION = "x-anthropic-billing-header:"
_RUNS = ("tool_use", "tool_result")
_LIFETIMES: dict[str, Lifetime] = {"5m": "5m", "1h": "1h"}
# These spoil the cache from the first message on, but are no edit.
_SETTINGS = ("tool_choice", "thinking", "output_config")


class Reading:
    """A request, as the cache and the check of thinking see it. Raises `Rejected` for a fault in either."""

    def __init__(self, request: Json, model: Model, *, defers_tools: bool) -> None:
        self.request = request
        self.model = model
        self.prompt = Prefixes(encode(request["model"]))
        self.markers: list[Marker] = []
        self.thinking = Thinking(model.binds_thinking)
        self.settings = encode([request.get(name) for name in _SETTINGS], "sorted")
        self.previous_message_id = _previous_message_id(request)
        self._defers_tools = defers_tools
        self._prefix = sha256()
        self._deferred: dict[str, Json] = {}

        for tool in request.get("tools", []):
            self._add_tool(tool)
        self.tools_end = self.prompt.end
        for block in blocks(request.get("system")):
            if not block["text"].startswith(_ATTRIBUTION):
                self._add(block, in_system=True)
        self.system_end = self.prompt.end
        self._add_messages(request["messages"])
        self._finish_markers(request.get("cache_control"))

    @property
    def tokens(self) -> int:
        return self.prompt.tokens[-1]

    @property
    def prefix(self) -> str:
        """What thinking at this point is bound to."""
        return self._prefix.hexdigest()[:16]

    def _add_tool(self, tool: Json) -> None:
        if not tool.get("defer_loading"):
            self._add({"type": "custom", **tool})
            return
        self._deferred[tool["name"]] = tool
        if not self._defers_tools:
            plain = {"type": "custom", **tool}
            del plain["defer_loading"]
            data = encode(plain, "sorted")
            self.prompt.add(sha256(data).digest(), count_tokens(plain, data))

    def _add_messages(self, messages: list[Json]) -> None:
        salt = self.settings
        thinking_from = 0 if self.model.keeps_thinking else _turn_start(messages)
        for i, message in enumerate(messages):
            content = blocks(message.get("content"))
            if message["role"] == "assistant":
                self.thinking.check(content, self.prefix, f"messages.{i}")
            envelope = encode({**message, "content": None}, "sorted")
            self._prefix.update(envelope)
            salt += envelope
            for block in content:
                if block["type"] not in THINKING or (i >= thinking_from and not is_foreign(block)):
                    self._add(block, salt)
                    salt = b""

    def _add(self, block: Json, salt: bytes = b"", *, in_system: bool = False) -> None:
        kind, inner = block["type"], inner_blocks(block)
        markers = [marker for part in (*inner, block) if (marker := part.get("cache_control"))]
        if markers:
            block = _unmarked(block)
        data = encode(block, "sorted")
        tokens = count_tokens(block, data)
        for name in referenced_tools(block):
            if name in self._deferred:
                definition = encode(self._deferred[name], "sorted")
                data += definition
                if self._defers_tools:
                    tokens += len(definition) // BYTES_PER_TOKEN
        digest = sha256(data).digest()
        if kind not in THINKING:
            self._prefix.update(digest)
        if kind == "tool_use":
            salt += encode(list(block["input"]))
        self.prompt.add(digest + salt, tokens, run=kind if kind in _RUNS else None)
        for marker in markers:
            is_global = in_system and marker.get("scope") == "global"
            self.markers.append(Marker(self.prompt.end, _lifetime(marker), is_global))

    def _finish_markers(self, automatic: Json | None) -> None:
        markers = self.markers
        if automatic:
            if not markers or markers[-1].end != self.prompt.end:
                markers.append(Marker(self.prompt.end, _lifetime(automatic)))
            elif markers[-1].lifetime != _lifetime(automatic):
                raise Rejected("cache_control: the top-level ttl conflicts with that of the last block")
        if len(markers) > MAX_MARKERS:
            raise Rejected(
                f"A maximum of {MAX_MARKERS} blocks with cache_control may be provided. Found {len(markers)}."
            )
        if ("5m", "1h") in pairwise(marker.lifetime for marker in markers):
            raise Rejected("a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block")


def count_tokens(block: Json, data: bytes) -> int:
    """The size of `block`, whose JSON is `data`."""
    size = len(data)
    if block["type"] in THINKING:
        size = max(len(block.get(field, "")) for field in ("thinking", "signature", "data"))
    for part in (block, *inner_blocks(block)):
        if part["type"] in ("image", "document") and part["source"]["type"] == "base64":
            size += ATTACHMENT_TOKENS * BYTES_PER_TOKEN - len(part["source"]["data"])
    return max(1, size // BYTES_PER_TOKEN)


def encode(value: Any, order: Literal["sorted"] | None = None) -> bytes:
    try:
        return msgspec.json.encode(value, order=order)
    except UnicodeEncodeError:  # a lone surrogate, which clients do send
        return json.dumps(value, sort_keys=bool(order), separators=(",", ":")).encode()


def _lifetime(cache_control: Json) -> Lifetime:
    return _LIFETIMES[cache_control.get("ttl", "5m")]


def _previous_message_id(request: Json) -> str | None:
    named = (request.get("diagnostics") or {}).get("previous_message_id")
    if named is None or isinstance(named, str):
        return named
    raise Rejected("diagnostics.previous_message_id: Input should be a valid string")


def _unmarked(block: Json) -> Json:
    bare = {key: value for key, value in block.items() if key != "cache_control"}
    if block["type"] == "tool_result" and isinstance(block.get("content"), list):
        bare["content"] = [_unmarked(inner) for inner in block["content"]]
    return bare


def _turn_start(messages: list[Json]) -> int:
    """The index after the last assistant message that calls no tool."""
    for i in reversed(range(len(messages))):
        message = messages[i]
        if message["role"] == "assistant" and all(block["type"] != "tool_use" for block in blocks(message["content"])):
            return i + 1
    return 0
