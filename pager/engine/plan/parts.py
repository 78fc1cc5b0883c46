"""The parts that a plan is made of. They are stored, so a field is only ever added, last and with a default."""

from collections.abc import Iterable
from typing import Self

import msgspec

from pager.core.history import Block, digest
from pager.core.tool_names import is_mcp
from pager.engine.plan.edits import Edit

type PageKey = tuple[int, str]
"""The number of the call whose reply made a tool call, and that tool call's id. Some clients reuse ids."""

type Ranges = tuple[tuple[int, int], ...]
"""Ranges of calls, with both ends included."""


class Declaration(msgspec.Struct, frozen=True, array_like=True):
    """A tool that we declare."""

    name: str
    description: str
    schema: str  # JSON

    @property
    def fields(self) -> tuple[str, str, str]:
        """The arguments of `Dialect.tool`."""
        return self.name, self.description, self.schema


class Wording(msgspec.Struct, frozen=True):
    """What we say to the model of one conversation."""

    recall: Declaration
    header: str  # a ledger's first line
    mask: str  # stands in for one result; a template of `handle` and `line`
    filler: str  # for an assistant message that had nothing but thinking
    # Conversations that began without the following go on without them.
    unsaid: str = ""  # opens a ledger where the model's words have left too
    before_summary: str = ""  # follows the client's request for a summary
    after_summary: str = ""  # opens the list of pages after a compaction


class Notice(msgspec.Struct, frozen=True):
    """What we tell the model unasked. Anything that it quotes stands in the result of a recall of our own."""

    opening: str = ""  # of that result
    pages: dict[PageKey, str] = {}  # what it quotes of each
    closing: str = ""  # our own words, after the result


class Loading(msgspec.Struct, frozen=True, array_like=True):
    """The exchange of our own that brings a deferred recall tool into the prompt."""

    before: int  # the call whose reply it precedes; 0 while the tool is only declared
    tool: str  # the one that it calls
    arguments: dict[str, str] = {}
    like: str = ""  # the id of one of the client's tool calls, if there had been any


class Deferral(msgspec.Struct, frozen=True):
    """Which tools are hidden until the model searches for them. By default, those of MCP servers are."""

    finder: Declaration  # with the catalogue
    kept: tuple[str, ...] = ()  # MCP tools that stay
    built_in: tuple[str, ...] = ()  # other tools that don't
    stubs: tuple[Declaration, ...] | None = None  # what stands in for them; None if the API defers them

    def hides(self, name: str) -> bool:
        """Whether the tool of this name is one of them."""
        return name not in self.kept if is_mcp(name) else name in self.built_in


class Listing(msgspec.Struct, frozen=True):
    """The client's own tools that we defer, and that its own search loads."""

    search: str  # the name of that search's tool
    names: tuple[str, ...] = ()  # none, once they have been given back
    text: str = ""  # tells the model of them, at the end of the search's description


class Out(msgspec.Struct, frozen=True, array_like=True):
    """A page that has left the view."""

    handle: str
    line: str  # empty if another page's line sums it up
    left: int  # the last call that saw it
    run: int = 0  # neighbouring exchanges with the same number share a ledger; 0 if the tool call stays
    words_stay: bool = False  # what the model said in its folded exchange stands before the ledger


class Answer(msgspec.Struct, frozen=True, array_like=True):
    """What stands in for the start of a result, or for all of it."""

    parts: tuple[bytes, ...]  # blocks, as they go on the wire
    length: int  # of the client's text that it replaces
    check: bytes  # the digest of that text
    tools: tuple[str, ...] = ()  # whose definitions it brings
    error: bool = False
    cut: bool = False  # it is a shortened log. Only release 0.1.0, which noted no `made_by`, sets this
    made_by: str = ""  # the edit of the pass that proposed it. The planner sets this

    @classmethod
    def of(cls, parts: Iterable[Block], replaced: str, tools: tuple[str, ...] = (), *, error: bool = False) -> Self:
        """An answer of these blocks, in place of the text `replaced`, with which the result must begin."""
        return cls(tuple([bytes(part.wire) for part in parts]), len(replaced), digest(replaced), tools, error)

    @property
    def edit(self) -> str:
        """The edit that is in force while a plan has this answer."""
        return self.made_by or (Edit.CUTS if self.cut else Edit.ANSWERS)

    def fits(self, result: Block) -> bool:
        """Whether the result still begins with the text that it replaces."""
        return digest(result.text[: self.length]) == self.check
