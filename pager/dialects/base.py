"""What the engine and the service need from a wire format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

from pager.core.cache import Iteration, Usage
from pager.core.history import Block, Caller, Message, Purpose, Request, Role


class Undecodable(Exception):
    """A body that we can't read. The message says why, and quotes nothing from it."""


class Unpageable(Exception):
    """A sound request that holds no conversation for us to page. The message says why."""


@dataclass(frozen=True, slots=True)
class Reply:
    """What a copy of the response says."""

    usage: Usage | None = None  # of the request's prompt; if it has `looped`, perhaps of something else
    model: str = ""
    error: str = ""
    tools: tuple[str, ...] = ()  # those that the model called
    looped: bool = False  # the server ran tools or compacted, and the usage of the prompt alone is unknown
    further: tuple[Iteration, ...] = ()  # what was billed besides `usage`
    unsplit: bool = False  # it does not say for which lifetime its writes were, so `usage` has all for five minutes
    miss_reason: str = ""  # the API's, for a miss of the cache
    fast: bool = False  # it was served, and is billed, in fast mode


class Definition(NamedTuple):
    """What a tool says of itself."""

    name: str
    description: str
    schema: Any  # of its arguments: whatever JSON the client gave


class Dialect(Protocol):
    name: str
    provider: str  # whose usual prices an unknown model gets
    paths: Mapping[str, Purpose]  # the endpoints that take a history, by how their paths end
    feature_headers: Sequence[str]  # those that change what a request means, and hold no credential
    secret_members: Sequence[str]  # those of a request's body that may hold one

    def decode(self, body: bytes, caller: Caller, earlier: Request | None) -> Request:
        """Read a request. Whatever it shares with `earlier` is not read again, and is the same objects."""

    def encode(self, request: Request, tools: Sequence[Block], messages: Sequence[Message]) -> bytes:
        """The request's body with these tools and messages."""

    def reply(self, body: bytes) -> Reply:
        """Read a response, streamed or plain, whole or cut short."""

    def whole_reply(self, body: bytes) -> bytes:
        """A response as JSON, as if it had not been streamed. Empty if it was cut short."""

    def answer(self, body: bytes) -> str:
        """The text of a response, with a blank line between its parts. Empty if it was cut short."""

    def redacted(self, item: bytes) -> bytes:
        """An item of any list in a request, without the credentials that it has fields for."""

    def block(self, wire: bytes) -> Block: ...

    def page_text(self, wire: bytes) -> str | None:
        """The `text` of this block if it is a tool call or a result, for those who need no more of it."""

    def text(self, text: str) -> Block: ...

    def tool(self, name: str, description: str, schema: str) -> Block: ...

    def read_tool(self, wire: bytes) -> Block: ...

    def definition(self, tool: Block) -> Definition: ...

    def tool_call(self, label: str, tool: str, arguments: Mapping[str, Any], call_id: str = "") -> Block:
        """A tool call of our own. Unless it is given an id, that is made from `label`."""

    def result(self, call_id: str, parts: Sequence[Block], *, error: bool = False, like: Block | None = None) -> Block:
        """`like` is the result that it stands in for."""

    def message(self, role: Role, blocks: Sequence[Block], like: Message | None = None) -> Message:
        """A message of these blocks, with any other fields of `like`."""

    def retimed(self, request: Request, system: Mapping[int, int], automatic: int) -> Request:
        """With these times to live: by index in `request.system`, and unless it is 0 for the API's own marker."""

    def marked(self, block: Block, ttl: int) -> Block:
        """The block with a cache marker of this time to live."""


@runtime_checkable
class Deferring(Protocol):
    """A dialect whose API can keep a tool outside the prompt until a result refers to it. Any other gets stubs."""

    max_tools: int

    def deferred(self, tool: Block) -> Block:
        """The tool, marked as deferred and without a cache marker."""

    def described(self, tool: Block, more: str) -> Block:
        """The tool with another paragraph at the end of its description."""

    def reference(self, name: str) -> Block: ...
