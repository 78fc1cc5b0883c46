"""A page as the engine knows it."""

from dataclasses import dataclass, field
from typing import Self

from pager.core import traits
from pager.core.history import Block, is_unique_id
from pager.engine.pages import commands, scripts
from pager.engine.plan.parts import PageKey
from pager.engine.plan.wording import RECALL
from policies import Page

_OPENING = 400  # characters


def is_whole(tool_call: Block, result: Block) -> bool:
    """Whether a read or a write shows all of its file."""
    partial = any(argument in tool_call.arguments for argument in traits.tool(tool_call.tool).partial)
    return not partial and not traits.UNCHANGED.match(result.text)


@dataclass(slots=True, eq=False)
class Exchange:
    """One reply's tool calls with their results, which are folded together."""

    call: int
    link: int  # where its reply is in the history
    narration: list[Block]
    entries: list["Entry"] = field(default_factory=list)
    narration_tokens: int = field(init=False)
    smallest_call: int = field(default=0, init=False)  # the tokens of its smallest tool call

    def __post_init__(self) -> None:
        self.narration_tokens = sum([block.tokens for block in self.narration])

    def add(self, entry: "Entry") -> None:
        """Take in the page of its next tool call."""
        self.entries.append(entry)
        self.smallest_call = min([each.tool_call.tokens for each in self.entries])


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
    forgotten: bool = False  # the user has erased it, so nothing of ours may quote it
    recalled: "Entry | None" = None  # for a recall: the page of this history that it named

    @classmethod
    def of(cls, exchange: Exchange, tool_call: Block, result: Block, handle: str, turn: int) -> Self:
        """The page that a tool call and its result make, before anything has become of it."""
        tool = traits.tool(tool_call.tool)
        target = tool.target_in(tool_call.arguments)
        if tool.script:
            target = scripts.commands(target)
        return cls(
            tool_call.tool,
            "recall" if tool_call.tool == RECALL else tool.action,
            target,
            is_brief=not result.error and _is_brief(tool_call.tool, target, result),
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
        """The file that it read, changed or brought back. Empty if it is about none."""
        return self.target if self.action in ("read", "edit", "write", "recall") else ""

    @property
    def identity(self) -> bytes:
        """What tells it from the other pages of all its conversation's histories."""
        return self.tool_call.digest + (b"" if is_unique_id(self.key[1]) else self.result.digest)

    @property
    def command(self) -> str:
        """What it ran, if its action is to run."""
        return self.target or self.tool_call.text

    @property
    def unchanged(self) -> bool:
        """Whether the client answered a read by pointing to an earlier one."""
        return self.action == "read" and bool(traits.UNCHANGED.match(self.result.text))

    @property
    def is_cleared(self) -> bool:
        """Whether the client has taken its result out of its own history."""
        return bool(traits.CLEARED.fullmatch(self.result.text))

    @property
    def whole(self) -> bool:
        """Whether it shows all of its file."""
        return not self.error and self.action in ("read", "write") and is_whole(self.tool_call, self.result)


def _is_brief(tool: str, target: str, result: Block) -> bool:
    action = traits.tool(tool).action
    if action == "delegate":
        return not traits.IN_BACKGROUND.search(result.text, 0, _OPENING)
    if action == "run" and not commands.only_prints(target) and " view" not in target:
        return False
    return action not in ("edit", "write") and bool(traits.BRIEF.search(f"{tool} {target[:_OPENING]}"))
