"""A request as the engine sees it, in no particular wire format.

Everything here keeps the bytes that it came in, and is never changed once made. Objects compare by identity: a
dialect hands back the same `Link` for a prefix whose bytes it has seen, so `is` says that a whole prefix is unchanged.
"""

import enum
import hashlib
import re
import string
from collections.abc import Buffer, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

from pager.core.cache import Caching

type Role = Literal["user", "assistant", "system"]

UNIQUE_ID = 20  # characters: a shorter tool-use id may be a counter, which repeats
_RANDOM_PART, _RANDOM_VARIETY = re.compile(r"[A-Za-z0-9-]{16,}"), 6
_COUNTER = re.compile(r"[:_]\d{1,4}$")
_NAME_BYTES = f"{string.ascii_letters}{string.digits}_-".encode()
_ONLY_WORDS = bytes([byte if byte in _NAME_BYTES else ord(" ") for byte in range(256)])  # a table for `translate`
_NO_START = f"{string.digits}-"  # of a name
_SHORTEST_NAME = 8
_HUMP = re.compile("[a-z][A-Z]")
_NAMES_SCANNED = 1 << 18  # characters of one block


def digest(*parts: bytes | str) -> bytes:
    """A hash of 16 bytes, which also tells where each part ends."""
    framed = []
    for part in parts:
        data = part.encode("utf-8", "surrogatepass") if isinstance(part, str) else part
        framed.append(b"%d:%b" % (len(data), data))
    return hashlib.sha256(b"".join(framed)).digest()[:16]


def code_names(text: str) -> frozenset[str]:
    """The identifiers in `text` that a model is unlikely to guess: long, and not plain words."""
    # Every byte of a history comes through here, and a regular expression finds the words more slowly.
    words = text[:_NAMES_SCANNED].encode("ascii", "replace").translate(_ONLY_WORDS).decode().split()
    long_words = {word for word in words if len(word) >= _SHORTEST_NAME}
    names = [word.lstrip(_NO_START) for word in long_words]
    return frozenset([name for name in names if len(name) >= _SHORTEST_NAME and _looks_like_code(name)])


def _looks_like_code(name: str) -> bool:
    return not name.isalpha() or (not name.islower() and _HUMP.search(name) is not None)


@lru_cache(1 << 12)  # each recall asks again of every page
def is_unique_id(call_id: str) -> bool:
    """Whether a tool call's id looks random. Any other may be a counter or a constant, which other calls have too."""
    part = _RANDOM_PART.search(call_id)
    return part is not None and len(set(part[0])) >= _RANDOM_VARIETY and not _COUNTER.search(call_id)


class Kind(enum.IntEnum):
    TEXT = 1
    THINKING = 2
    TOOL_CALL = 3
    RESULT = 4
    MEDIA = 5
    TOOL = 6  # a tool's definition
    OTHER = 7


@dataclass(slots=True, eq=False)
class Block:
    kind: Kind
    wire: Buffer
    digest: bytes  # of what it means: blind to cache markers and to how it was spelt
    tokens: int  # an estimate
    text: str = ""  # of a call: the strings in its arguments
    call_id: str = ""
    tool: str = ""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    error: bool = False
    media: tuple["Block", ...] = ()  # the images and documents in a result
    references: tuple[str, ...] = ()  # the tools that a result loads
    markers: tuple[int, ...] = ()  # the time to live of each cache marker on or in it
    opaque: bool = False  # it holds something that we don't understand, or that the API acts on
    deferred: bool = False  # a tool that is outside the prompt until something refers to it
    fingerprint: int = field(init=False)
    _names: frozenset[str] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.fingerprint = int.from_bytes(self.digest[:7])

    @property
    def names(self) -> frozenset[str]:
        if self._names is None:
            self._names = code_names(self.text)
        return self._names


@dataclass(slots=True, eq=False)
class Message:
    role: Role
    blocks: tuple[Block, ...]
    wire: bytes
    opaque: bool = False  # it has fields besides its role and content
    digest: bytes = field(init=False)  # blind to thinking too, which clients strip after some errors
    tool_calls: tuple[Block, ...] = field(init=False)
    results: tuple[Block, ...] = field(init=False)
    thinking: int = field(init=False)  # tokens

    def __post_init__(self) -> None:
        digests, tool_calls, results, self.thinking = [], [], [], 0
        for block in self.blocks:
            if block.kind is Kind.THINKING:
                self.thinking += block.tokens
                continue
            digests.append(block.digest)
            if block.kind is Kind.TOOL_CALL:
                tool_calls.append(block)
            elif block.kind is Kind.RESULT:
                results.append(block)
        self.digest = digest(self.role, b"".join(digests))
        self.tool_calls, self.results = tuple(tool_calls), tuple(results)


@dataclass(slots=True, eq=False)
class Link:
    """A message in its place in the chain."""

    message: Message
    head: bytes  # the digest of the history up to and including it
    parent: bytes
    replies: int  # assistant messages so far; so for an assistant message, the number of its call
    tool_calls: int  # so far


def chain(history: list[Link], message: Message) -> None:
    """Append `message` to `history`."""
    parent, replies, tool_calls = b"", 0, 0
    if history:
        parent, replies, tool_calls = history[-1].head, history[-1].replies, history[-1].tool_calls
    if message.role == "assistant":
        replies += 1
    head = hashlib.sha256(parent + message.digest).digest()[:16]
    history.append(Link(message, head, parent, replies, tool_calls + len(message.tool_calls)))


class Purpose(enum.StrEnum):
    MAIN = "main"
    SIDE = "side"  # an auxiliary request: rendered, and never collects
    SUMMARY = "summary"  # the same, and it asks the model for the summary of a compaction
    COUNT = "count"  # rendered, and changes nothing


@dataclass(frozen=True, slots=True)
class Caller:
    """What the headers and the path say about who is asking."""

    session: str = ""
    agent: str = ""
    purpose: Purpose = Purpose.MAIN
    folder: str = field(default="", kw_only=True)  # where its launcher started it, if one did
    upstream: str = field(default="", kw_only=True)  # the scheme, host and port to which it goes
    betas: str = field(default="", kw_only=True)  # the features that it asks for, in any spelling of a list
    model: str = field(default="", kw_only=True)  # if the path names it, and not the body
    model_prefix: str = field(default="", kw_only=True)  # goes before the model's name, to say where it is served
    dialect: str = ""  # unless it is the first. A plan holds wire blocks, so none may pass to another dialect

    @property
    def long_window(self) -> bool:
        """Whether it asks for a window of a million tokens."""
        return "context-1m-" in self.betas


@dataclass(slots=True, eq=False)
class Request:
    model: str
    tools: tuple[Block, ...]
    system: tuple[Block, ...]  # those that are part of the prompt
    history: Sequence[Link]
    caller: Caller = Caller()
    guarded: bool = False  # the server judges the calls in the messages, so all of them must stay
    forced: bool = False  # the model must call a tool, as in a classifier's request
    manual_thinking: bool = False  # the running turn must open with its thinking
    pruned: bool = False  # the server may clear or compact the old messages by itself
    auto_marker: int = 0  # the time to live of a marker that the API itself puts on the last block
    caching: Caching = "marked"
    max_output: int = 0
    shared: int = 0  # so many of its system blocks, behind its tools, are the prefix that other users keep warm
    settings: bytes = b""  # a digest of what is outside the prompt, and yet spoils the cache when it changes
    envelope: Mapping[str, Buffer] = field(default_factory=dict)  # the body's members, for the dialect

    @property
    def is_main(self) -> bool:
        """It is a step of the conversation itself."""
        return self.caller.purpose is Purpose.MAIN and not self.forced
