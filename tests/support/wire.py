"""What the tests see of a request, in no particular wire format. An adapter such as `messages.Messages` fills it in."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

RECALL = "mcp__ctxpager__recall"
FIND_TOOLS = "mcp__ctxpager__find_tools"


class Use(NamedTuple):
    """A tool call that the model is to make, and what the client will answer."""

    tool: str
    arguments: dict
    output: str | list  # a list is in the wire format
    error: bool = False
    extra: dict | None = None  # more fields for the call


@dataclass(frozen=True)
class Part:
    """Parts are equal if they are spelt alike, but for their cache markers."""

    role: str
    kind: str  # text, thinking, call, result or other
    spelling: str = field(repr=False)
    text: str = field(compare=False)
    call: str = ""  # its id
    tool: str = ""
    error: bool = False


@dataclass(frozen=True)
class Seen:
    settings: dict  # all but the tools and the history
    tools: dict  # by name, in order
    everything: list[Part]

    @cached_property
    def loading(self):
        """The call by which the proxy loads the recall tool, and its result."""
        results = [part for part in self.everything if part.kind == "result" and '"tool_reference"' in part.spelling]
        first = next((part.call for part in results if f'"tool_name": "{RECALL}"' in part.spelling), None)
        return [part for part in self.everything if part.call == first]

    @property
    def parts(self):
        """Those of the conversation: all but that exchange."""
        return [part for part in self.everything if part not in self.loading]

    @property
    def offers_recall(self):
        """Whether the model can see the recall tool."""
        return RECALL in self.tools and (bool(self.loading) or RECALL in dict(self.loaded_tools))

    def of(self, *kinds):
        return [part for part in self.parts if part.kind in kinds]

    @property
    def loaded_tools(self):
        """Those that are part of the prompt."""
        return [(name, tool) for name, tool in self.tools.items() if '"defer_loading": true' not in tool]

    @property
    def results(self):
        return {part.call: part for part in self.of("result")}

    @property
    def ledger(self):
        """The text of all results that answer the recall tool."""
        return "\n".join(self.results[call.call].text for call in self.of("call") if call.tool == RECALL)


class Response(NamedTuple):
    status: int
    body: bytes
    added: tuple = ()  # to the client's history
    context: int = 0  # tokens
    cached: int = 0
    cost: float = 0.0
