"""Plans: the frozen decisions for one branch of a conversation, with every piece of text that we insert.

A plan is a chain of changes, and its id is a hash of them all. Nothing in it is ever recomputed, so neither new code
nor a new configuration can alter a view that has been sent.
"""

from collections.abc import Iterable
from typing import Self

import msgspec

from pager.core.history import Block, digest
from pager.core.tool_names import is_mcp

RENDERING = 2  # of view.py. To render differently, raise it, and keep the old way for the plans that name it.

type PageKey = tuple[int, str]
"""The number of the call whose reply made a tool call, and that tool call's id. Some clients reuse ids."""


class Declaration(msgspec.Struct, frozen=True, array_like=True):
    name: str
    description: str
    schema: str  # JSON

    @property
    def fields(self) -> tuple[str, str, str]:
        return self.name, self.description, self.schema


class Wording(msgspec.Struct, frozen=True):
    recall: Declaration
    header: str  # a ledger's first line
    mask: str  # stands in for one result; a template of `handle` and `line`
    filler: str  # for an assistant message that held nothing but thinking


class Loading(msgspec.Struct, frozen=True, array_like=True):
    """The exchange of our own that brings a deferred recall tool into the prompt."""

    before: int  # the call whose reply it precedes; 0 while the tool is only declared
    tool: str  # the one that it calls
    arguments: dict[str, str] = {}


class Deferral(msgspec.Struct, frozen=True):
    """Which tools are hidden until the model searches for them. By default, those of MCP servers are."""

    finder: Declaration  # with the catalogue
    kept: tuple[str, ...] = ()  # MCP tools that stay
    built_in: tuple[str, ...] = ()  # other tools that don't
    stubs: tuple[Declaration, ...] | None = None  # what stands in for them; None if the API defers them

    def hides(self, name: str) -> bool:
        return name not in self.kept if is_mcp(name) else name in self.built_in


class Out(msgspec.Struct, frozen=True, array_like=True):
    """A page that has left the view."""

    handle: str
    line: str  # empty if another page's line sums it up
    left: int  # the last call that saw it
    run: int = 0  # neighbouring exchanges with the same number share a ledger; 0 if the call stays


class Answer(msgspec.Struct, frozen=True, array_like=True):
    """What stands in for the start of a result, or for all of it."""

    parts: tuple[bytes, ...]  # blocks, as they go on the wire
    length: int  # of the client's text that it replaces
    check: bytes  # the digest of that text
    tools: tuple[str, ...] = ()  # whose definitions it brings
    error: bool = False
    cut: bool = False  # it is the result itself, shortened on arrival

    @classmethod
    def of(cls, parts: Iterable[Block], replaced: str, tools: tuple[str, ...] = (), *, error: bool = False) -> Self:
        return cls(tuple([bytes(part.wire) for part in parts]), len(replaced), digest(replaced), tools, error)

    def fits(self, result: Block) -> bool:
        return digest(result.text[: self.length]) == self.check


class Change(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    rendering: int
    parent: bytes = b""
    anchor: PageKey = (0, "")  # the newest tool call when it was made, by which a reshaped history is recognised
    start: int = 0  # the view is the parent's up to the reply to this call
    collected: int = 0  # if it is a collection, the number of the call at which it ran
    reason: str = ""
    wording: Wording | None = None  # declares the recall tool
    loading: Loading | None = None  # beside a wording: the tool is deferred, and else it is declared plainly
    out: dict[PageKey, Out] = {}
    answers: dict[PageKey, Answer] = {}
    thinking: tuple[tuple[int, int], ...] = ()  # left out of the replies to these ranges of calls, ends included
    calls_stay: bool = False
    earlier: tuple[bytes, ...] = ()  # the heads of histories that the client replaced, newest first
    deferral: Deferral | None = None
    definitions: dict[str, bytes] = {}  # by name: the tools that stay declared even if their server leaves
    erased: bool = False  # `forget` has since blanked some of its text, which ends every plan that has it


class Plan:
    """The sum of its changes. The plan of no changes renders a history as it is."""

    def __init__(self) -> None:
        self.id = b""
        self.changes: dict[bytes, Change] = {}  # by the id of the plan that each makes, oldest first
        self.wording: Wording | None = None
        self.loading: Loading | None = None
        self.out: dict[PageKey, Out] = {}
        self.answers: dict[PageKey, Answer] = {}
        self.thoughtless: set[int] = set()  # the calls whose replies go without their thinking
        self.calls_stay = False
        self.earlier: tuple[bytes, ...] = ()
        self.deferral: Deferral | None = None
        self.definitions: dict[str, bytes] = {}
        self.collected = 0
        self.runs = 0  # the highest run number
        self.ended = False  # it no longer renders the view that was sent, and only a successor may be used

    @property
    def offers_recall(self) -> bool:
        """Whether the model can see the recall tool."""
        return bool(self.wording) and (self.loading is None or self.loading.before > 0)

    def then(self, change: Change) -> "Plan":
        change = msgspec.structs.replace(change, parent=self.id)
        return self.followed_by([(digest(msgspec.msgpack.encode(change)), change)])

    def followed_by(self, changes: Iterable[tuple[bytes, Change]]) -> "Plan":
        """For changes that already have ids. These are never computed again, so the format of a change can grow."""
        plan = Plan()
        vars(plan).update(vars(self))
        plan.changes, plan.out, plan.answers = self.changes.copy(), self.out.copy(), self.answers.copy()
        plan.thoughtless = self.thoughtless.copy()
        for plan.id, change in changes:
            plan.changes[plan.id] = change
            if change.wording:
                plan.wording, plan.loading = change.wording, change.loading
            plan.out |= change.out
            plan.answers |= change.answers
            for first, last in change.thinking:
                plan.thoughtless.update(range(first, last + 1))
            plan.calls_stay |= change.calls_stay
            plan.ended |= change.erased
            plan.earlier = change.earlier or plan.earlier
            plan.deferral = change.deferral or plan.deferral
            plan.definitions = plan.definitions | change.definitions if change.definitions else plan.definitions
            plan.collected = change.collected or plan.collected
            plan.runs = max([plan.runs, *(out.run for out in change.out.values())])
        return plan

    def since(self, ancestor: "Plan") -> list[Change] | None:
        """The changes that lead here from `ancestor`, newest first. None if it is no ancestor."""
        if ancestor.id and ancestor.id not in self.changes:
            return None
        return self.after(ancestor.id)

    def after(self, ancestor: bytes) -> list[Change]:
        """The changes that follow the plan with this id, newest first. All of them, if it is no ancestor."""
        changes, plan_id = [], self.id
        while plan_id and plan_id != ancestor:
            changes.append(self.changes[plan_id])
            plan_id = changes[-1].parent
        return changes


NO_PLAN = Plan()
