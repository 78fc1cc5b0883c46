"""A page as the engine knows it."""

import base64
from dataclasses import dataclass, field
from typing import Self

from pager.core import traits
from pager.core.history import Block, digest
from pager.engine.plan.plan import PageKey
from pager.engine.plan.wording import RECALL
from pager.engine.planning.options import Pins
from policies import Page

HANDLE_LENGTH = 7


def handle_of(*identity: str) -> str:
    """It depends on the history alone, so a handle can be resolved even after the store is lost."""
    return base64.b32encode(digest(*identity)[:5])[:HANDLE_LENGTH].decode().lower()


def is_whole(tool_call: Block, result: Block) -> bool:
    """Whether a read or a write shows all of its file."""
    partial = any(argument in tool_call.arguments for argument in traits.tool(tool_call.tool).partial)
    return not partial and not traits.UNCHANGED.match(result.text)


@dataclass(slots=True, eq=False)
class Exchange:
    call: int
    link: int  # where its reply is in the history
    narration: list[Block]
    entries: list["Entry"] = field(default_factory=list)
    narration_tokens: int = field(init=False)

    def __post_init__(self) -> None:
        self.narration_tokens = sum([block.tokens for block in self.narration])


@dataclass(slots=True, eq=False, kw_only=True)
class Entry(Page):
    """A line of the page table."""

    key: PageKey
    handle: str
    tool_call: Block
    result: Block  # as the client sent it
    shown: Block  # as the model saw it: with our answer, if we gave one
    exchange: Exchange
    held: bool = False  # it may not leave, for now or for good

    @classmethod
    def of(cls, exchange: Exchange, tool_call: Block, result: Block, handle: str, turn: int) -> Self:
        tool = traits.tool(tool_call.tool)
        return cls(
            tool_call.tool,
            "recall" if tool_call.tool == RECALL else tool.action,
            tool.target_in(tool_call.arguments),
            tokens=0,
            born=exchange.call,
            turn=turn,
            size=len(result.text),
            error=result.error,
            key=(exchange.call, tool_call.call_id),
            handle=handle,
            tool_call=tool_call,
            result=result,
            shown=result,
            exchange=exchange,
        )

    @property
    def file(self) -> str:
        return self.target if self.action in ("read", "edit", "write", "recall") else ""

    @property
    def unchanged(self) -> bool:
        """The client answered a read by pointing to an earlier one."""
        return self.action == "read" and bool(traits.UNCHANGED.match(self.result.text))

    @property
    def whole(self) -> bool:
        """It shows all of its file."""
        return not self.error and self.action in ("read", "write") and is_whole(self.tool_call, self.result)


class Pinned(Pins, frozen=True, kw_only=True):
    """The config's pins, and single pages. Where one was out when it was pinned, it is its recall that stays."""

    handles: frozenset[str]

    def hold(self, page: Page, file: str) -> bool:
        assert isinstance(page, Entry)
        recalled = str(page.tool_call.arguments.get("page")).strip() if page.action == "recall" else ""
        names = (page.handle, recalled.lower(), handle_of(recalled)) if recalled else (page.handle,)
        return not self.handles.isdisjoint(names) or super().hold(page, file)
