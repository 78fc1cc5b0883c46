"""The view: what goes upstream. It is a pure function of a history and a plan.

A `View` is kept from one request to the next only for speed: it renders again from the first message, or the first
part of the plan, that differs. Any change to what it produces for an existing plan breaks the cache and the thinking
of running conversations. See versions.py.
"""

import dataclasses
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from pager.core.cache import Prompt
from pager.core.history import Block, Kind, Link, Message, Request, digest
from pager.core.models import Model
from pager.dialects.base import Dialect
from pager.engine.plan.parts import Answer, Out
from pager.engine.plan.plan import NO_PLAN, Plan
from pager.engine.plan.thinking import Thought
from pager.engine.render.versions import RENDERINGS

_RUNS = {Kind.TOOL_CALL: 1, Kind.RESULT: 2}
_ROLES = {"user": 1, "assistant": 2, "system": 3}
_LOADING = -1


class Fold(NamedTuple):
    """The end of a ledger, or of a message with masked results."""

    position: int  # in the prompt
    call: int
    ledger_tokens: int  # that a major collection would free, up to here


class _Unit(NamedTuple):
    """Where a message, or a run of folded exchanges, starts."""

    link: int
    call: int
    message: int
    position: int


class View:
    """One history under one plan: its tools and messages, and the prompt that the cache sees of them."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._request: Request | None = None
        self._links = 0  # that its history had then; the list may have grown since
        self._counts_thinking = True
        self._units: list[_Unit] = []
        self._rendering = RENDERINGS[NO_PLAN.rendering](dialect)
        self._declared: dict[str, Block] = {}
        self._interjected: dict[int, int] = {}  # the position before each notice, by its call, and before `_LOADING`
        self.plan = NO_PLAN
        self.tools: list[Block] = []
        self.messages: list[Message] = []
        self.starts: list[int] = []  # the position before each message
        self.prompt = Prompt()
        self.shared: int | None = None  # the key of the shared prefix, unless the tools are no longer the client's
        self.hidden_tokens = 0  # of the tools that the plan defers and has not loaded
        self.markers: list[tuple[int, int]] = []  # the client's: position and time to live
        self.thoughts: list[Thought] = []
        self.folds: list[Fold] = []

    @property
    def tokens(self) -> int:
        """Its estimated size."""
        return self.prompt.tokens[-1]

    @property
    def frontier(self) -> Fold:
        """The end of the folded part."""
        return self.folds[-1] if self.folds else Fold(0, 0, 0)

    @property
    def ledger_tokens(self) -> int:
        """What a major collection would free of the ledgers."""
        return self.frontier.ledger_tokens

    @property
    def newest_position(self) -> int:
        """Where the newest reply starts. Before the first, where the messages do."""
        return self.position_before(self._units[-1].call)

    def position_before(self, call: int) -> int:
        """Where the reply to `call` starts, or the ledger that starts with it."""
        return self._units[bisect_left(self._units, call, key=lambda unit: unit.call)].position

    def locate(self, position: int) -> tuple[int, int]:
        """The index of the message that has the block which ends at `position`, and that block's index in it."""
        index = bisect_left(self.starts, position) - 1
        return index, position - self.starts[index] - 1

    def block_at(self, position: int) -> Block:
        """The block of a message that ends at `position`."""
        index, offset = self.locate(position)
        return self.messages[index].blocks[offset]

    def render(self, request: Request, plan: Plan, model: Model) -> None:
        """Make this the view of a request under a plan."""
        earlier, self._request = self._request, None  # an exception must not leave half a view to build on
        changes = plan.since(self.plan)
        if type(self._rendering) is not RENDERINGS[plan.rendering]:
            earlier, self._rendering = None, RENDERINGS[plan.rendering](self._dialect)
        if changes and any(change.changes_tools for change in changes):
            earlier = None
        if earlier and changes is not None and _same_preamble(earlier, request):
            index = shared_links(earlier.history, request.history, self._links) - 2  # a run may now reach further
            for change in changes:
                index = min(index, bisect_left(request.history, change.start, key=lambda link: link.replies) - 1)
            index = self._rewind(index)
        else:
            index = self._begin(request, plan, model)
        self.plan = plan
        while index < len(request.history):
            link = request.history[index]
            self._units.append(_Unit(index, link.replies, len(self.messages), self.prompt.end))
            if not (after := self._add_ledger(request.history, index)):
                self._add_link(link)
            index = after or index + 1
        if request.history:
            self._interject(request.history[-1].replies + 1)
        self._request, self._links = request, len(request.history)

    def _begin(self, request: Request, plan: Plan, model: Model) -> int:
        self._counts_thinking = model.keeps_thinking
        self._units, self.messages, self.starts, self.markers, self.thoughts, self.folds = [], [], [], [], [], []
        self.prompt = Prompt(int.from_bytes(digest(request.model)[:7]))
        self._interjected = {}
        self.tools = self._rendering.tools(request, plan)
        self._declared = {tool.tool: tool for tool in self.tools}
        for block in [*self.tools, *request.system]:
            if not block.deferred:
                self._add_block(block, 0, 0)
        shared_end = self.prompt.end - len(request.system) + request.shared
        self.shared = self.prompt.keys[shared_end] if request.shared and plan.keeps_shared_prefix else None
        hidden = [tool for tool in self.tools if tool.deferred and tool.tool not in plan.definitions]
        self.hidden_tokens = sum([tool.tokens for tool in hidden if plan.deferral or tool.tool in plan.listed])
        return 0

    def _interject(self, call: int) -> None:
        """Add what is due of ours before the reply to `call`: the loading of the recall tool, and notices."""
        plan = self.plan
        if not (plan.loading or plan.notices):
            return
        due = [_LOADING] if plan.loading and 0 < plan.loading.before <= call else []
        for key in [*due, *[before for before in sorted(plan.notices) if before <= call]]:
            if key in self._interjected or not _may_interrupt(self.messages):
                continue
            self._interjected[key] = self.prompt.end
            for message in self._loading() if key == _LOADING else self._notice(key):
                self._add(message, call)

    def _notice(self, before: int) -> list[Message]:
        assert self.plan.wording
        may_speak = self.messages[-1].role == "user"  # no user's message may follow a system message
        return self._rendering.notice(self.plan.wording, self.plan.notices[before], before, may_speak=may_speak)

    def _loading(self) -> list[Message]:
        dialect, loading, recall = self._dialect, self.plan.loading, self.tools[0]
        assert loading
        asking, result = self._rendering.loading(loading, recall)
        result = dataclasses.replace(result, tokens=result.tokens + recall.tokens)
        return [dialect.message("assistant", [asking]), dialect.message("user", [result])]

    def _rewind(self, index: int) -> int:
        """Drop the unit that has the link at `index`, and all after it. Returns the link to go on from."""
        kept = max(bisect_left(self._units, index + 1, key=lambda unit: unit.link) - 1, 0)
        unit = self._units[kept]
        del self._units[kept:], self.messages[unit.message :], self.starts[unit.message :]
        self.prompt.truncate(unit.position)
        self._interjected = {key: position for key, position in self._interjected.items() if position < unit.position}
        for spans in (self.markers, self.thoughts, self.folds):
            while spans and spans[-1][0] > unit.position:
                spans.pop()
        return unit.link

    def _add_link(self, link: Link) -> None:
        message, plan = link.message, self.plan
        blocks: list[Block] | None = None
        masked = False
        if message.role == "assistant":
            self._interject(link.replies)
        if message.thinking and link.replies in plan.thoughtless:
            blocks = [block for block in message.blocks if block.kind is not Kind.THINKING]
            blocks = blocks or [self._rendering.filler(plan.wording)]
        elif message.results and (plan.out or plan.answers):
            keys = [(link.replies, result.call_id) for result in message.results]
            masked = any(key in plan.out for key in keys)
            if masked or any(key in plan.answers for key in keys):
                blocks = self._replace_results(link)
        self._add(self._dialect.message(message.role, blocks, message) if blocks else message, link.replies)
        if masked:
            self.folds.append(Fold(self.prompt.end, link.replies, self.ledger_tokens))

    def _replace_results(self, link: Link) -> list[Block]:
        blocks, moved = [], []
        for block in link.message.blocks:
            shown, key = block, (link.replies, block.call_id)
            if block.kind is Kind.RESULT and (out := self.plan.out.get(key)):
                assert self.plan.wording
                shown = self._rendering.mask(self.plan.wording, out, block)
            elif block.kind is Kind.RESULT and (answer := self.plan.answers.get(key)) and answer.fits(block):
                shown, apart = answered(self._dialect, block, answer)
                moved += apart
                if shown.opaque and self.plan.deferral:
                    loaded = sum([self._declared[name].tokens for name in answer.tools])
                    shown = dataclasses.replace(shown, tokens=shown.tokens + loaded)
            blocks.append(shown if shown is block else self._keeping_markers(shown, [block]))
        results = len(link.message.results)
        return [*blocks[:results], *moved, *blocks[results:]]

    def _add_ledger(self, history: Sequence[Link], start: int) -> int:
        """Render the run of folded exchanges that starts at `start`. Returns the link after it, or 0 for none."""
        pages: list[Out] = []
        words: list[Block] = []
        rest: Sequence[Block] = ()
        end = start
        while not rest and (folded := self._folded(history, end)) and (not pages or folded[0].run == pages[0].run):
            said = _words(history[end].message) if folded[0].words_stay else []
            if said and pages:  # they open the next ledger, so that all stays in its order
                break
            # As plain text, since what they came with may refer to reasoning or to results that are gone.
            words += [self._dialect.text(block.text) for block in said]
            pages += folded
            rest = [block for block in history[end + 1].message.blocks if block.kind is not Kind.RESULT]
            end += 2
        if not pages:
            return 0
        wording, first, last = self.plan.wording, history[start].replies, history[end - 1].replies
        assert wording
        unsaid = sum([len(_words(link.message)) for link in history[start:end:2]]) > len(words)
        like = history[start].message.tool_calls[0].call_id
        tool_call, ledger = self._rendering.ledger(wording, pages, first, like, unsaid=unsaid)
        gone = [block for link in history[start:end] for block in link.message.blocks if block not in rest]
        self._interject(last)
        self._add(self._dialect.message("assistant", [*words, tool_call]), first)
        self._add(self._dialect.message("user", [self._keeping_markers(ledger, gone), *rest]), last)
        lines = len([page for page in pages if page.line])
        spare = ledger.tokens * max(lines - 2, 0) // (lines + 2)
        self.folds.append(Fold(self.prompt.end, last, self.ledger_tokens + spare))
        return end

    def _folded(self, history: Sequence[Link], index: int) -> list[Out]:
        """The pages of the exchange at `index`, if it is folded."""
        if index + 1 >= len(history) or not self.plan.out:
            return []
        link = history[index]
        pages = [
            out
            for tool_call in link.message.tool_calls
            if (out := self.plan.out.get((link.replies, tool_call.call_id)))
        ]
        return pages if len(pages) == len(link.message.tool_calls) and all(page.run for page in pages) else []

    def _keeping_markers(self, block: Block, replaced: Sequence[Block]) -> Block:
        markers = [ttl for other in replaced for ttl in other.markers]
        return self._dialect.marked(block, markers[-1]) if markers else block

    def _add(self, message: Message, call: int) -> None:
        self.messages.append(message)
        self.starts.append(self.prompt.end)
        for block in message.blocks:
            self._add_block(block, _ROLES[message.role], call)

    def _add_block(self, block: Block, role: int, call: int) -> None:
        tokens = block.tokens if self._counts_thinking or block.kind is not Kind.THINKING else 0
        for name in block.references:  # the API puts each definition where it is referred to
            if name in self.plan.listed and name in self._declared:
                tokens += self._declared[name].tokens
        self.prompt.append(block.fingerprint + role, tokens, _RUNS.get(block.kind, 0))
        if block.kind is Kind.THINKING:
            self.thoughts.append(Thought(self.prompt.end, call, tokens))
        for ttl in block.markers:
            self.markers.append((self.prompt.end, ttl))


def answered(dialect: Dialect, result: Block, answer: Answer) -> tuple[Block, list[Block]]:
    """A result with our answer in it, and what the client appended if that must follow the results instead."""
    parts = [dialect.block(part) for part in answer.parts]
    rest = result.text[answer.length :]
    appended = [dialect.text(rest)] if rest.strip() else []
    if any(part.kind is Kind.OTHER for part in parts):
        return dialect.result(result.call_id, parts, like=result), appended
    return dialect.result(result.call_id, [*parts, *appended], error=answer.error, like=result), []


def _words(reply: Message) -> list[Block]:
    return [block for block in reply.blocks if block.kind is Kind.TEXT and block.text.strip()]


def _may_interrupt(messages: Sequence[Message]) -> bool:
    """Whether an exchange of ours may follow these. It must not depend on what comes next, or it would later move."""
    if not messages or messages[-1].role == "assistant":
        return False
    # Something unknown in the last reply may be a call to a server's tool, which the next reply must finish.
    reply = next((message for message in reversed(messages) if message.role == "assistant"), None)
    return not (reply and any(block.opaque for block in reply.blocks))


def _same_preamble(one: Request, other: Request) -> bool:
    return (one.model, one.forced, one.tools, one.system) == (other.model, other.forced, other.tools, other.system)


def shared_links(one: Sequence[Link], other: Sequence[Link], most: int) -> int:
    """How many links two histories begin with that are the very same, up to `most`."""
    length = min(most, len(other))
    while length and one[length - 1] is not other[length - 1]:
        length -= 1
    return length
