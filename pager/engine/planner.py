"""Deciding the plan for one request: first what must change, and then what may."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import asdict, replace

from pager.cache import PromptCache
from pager.dialects.base import Dialect
from pager.engine.admission import admit
from pager.engine.answers import answer_faults
from pager.engine.branch import Branch
from pager.engine.carry import carry_over, successor
from pager.engine.ceiling import make_room
from pager.engine.collector import Collector
from pager.engine.lineage import Lineage
from pager.engine.options import PLAIN, Options
from pager.engine.pages import Pinned
from pager.engine.plan import NO_PLAN, RENDERING, Change, Plan
from pager.engine.project import Memory
from pager.engine.recall import ProjectRecall
from pager.engine.records import Conversation, Records
from pager.engine.wording import OUR_TOOLS, PROJECT_WORDING, WORDING
from pager.history import Link, Request
from pager.models import Model
from pager.tools.finder import Finder
from pager.tools.planning import LazyTools
from policies import Policy

_HEADROOM = 0.97  # of a limit: our sizes are estimates


@dataclass
class Planner:
    dialect: Dialect
    records: Records
    options: Options
    branch: Branch
    request: Request
    model: Model
    conversation: Conversation
    now: float
    memory: Memory | None = None
    plan: Plan = NO_PLAN
    failures: list[str] = field(default_factory=list)

    def inherit(self, lineage: Lineage) -> None:
        history = self.request.history
        self.plan = lineage.plan
        if lineage.donor and (lineage.donor.wording or self.options.expect_paging):
            table = self.branch.follow(history, NO_PLAN)
            change = carry_over(lineage.donor, lineage.replaced, table, history[-1].replies)
            self.plan = NO_PLAN.then(change if self.model.sheds_thinking else replace(change, thinking=()))
        elif self.plan.ended:
            self.plan = NO_PLAN.then(
                successor(self.plan, history[-1].replies, binds_thinking=self.model.binds_thinking)
            )
        self.branch.view.render(self.request, self.plan, self.model)

    def read_pages(self, *, anew: bool) -> None:
        self.branch.follow(self.request.history, self.plan, anew=anew)

    def answer(self, lineage: Lineage) -> None:
        """Declare the recall tool where it is due, and answer the faults."""
        table, replies = self.branch.table, self.request.history[-1].replies
        answers = answer_faults(
            self.dialect,
            table,
            self.plan,
            lineage.settled,
            lambda: self.branch.earlier(self.records, self.conversation.id, self.plan),
            self.model.window,
            self._project_recall(),
        )
        opening = not lineage.conversation and not replies and self.options.expect_paging
        declare = not self.plan.wording and (opening or _mentions_us(self.request.history, lineage.settled))
        if self.options.log_tokens and self.plan.wording:
            for entry in table.since(max(lineage.settled, replies - 1)):
                is_new = entry.key not in self.plan.answers and entry.key not in self.plan.out
                if is_new and (cut := admit(self.dialect, entry, self.options.log_tokens)):
                    answers[entry.key] = cut
        if not answers and not declare:
            return
        start = 0 if declare else min(born for born, _ in answers)
        self._apply(
            Change(
                rendering=RENDERING,
                anchor=table.anchor,
                start=start,
                wording=WORDING if declare else None,
                answers=answers,
                # Only after the store was lost does this reach behind the newest reply.
                thinking=((start + 1, replies),) if start < replies and self.model.binds_thinking else (),
            )
        )

    def load_tools(self, lineage: Lineage, finder: Finder) -> None:
        """Defer tools where that is due, and answer the searches for them."""
        lazy = LazyTools(self.dialect, self.records, finder, self.branch, self.request, self.model, self.conversation)
        if lineage.donor or not lineage.conversation:
            self._apply(lazy.begin(self.options))
        self._apply(lazy.adapt())
        if not lineage.head:
            self._apply(lazy.answer(lineage.settled))
        if self.request.is_main:
            lazy.note(lineage.settled)

    def guard(self) -> None:
        if self.request.guarded and not self.plan.calls_stay:
            self._apply(self._collector().unfold())

    def unbind(self) -> None:
        """Leave out the thinking that another model kept through a collection, if this model would refuse it."""
        thoughts, collected = self.branch.view.thoughts, self.plan.collected
        if self.model.binds_thinking and thoughts and (first := thoughts[0].call) < collected:
            anchor = self.branch.table.anchor
            self._apply(Change(rendering=RENDERING, anchor=anchor, start=first, thinking=((first, collected - 1),)))

    def consult(self, policy: Policy, *, in_place: bool) -> None:
        collector = self._collector(self._with_pins(), in_place=in_place)
        if not (in_place or collector.is_safe) or not collector.candidates:
            return
        learnt = self.memory.learnt(self.conversation, self.now) if self.memory else None
        for entry in self.branch.table.resident if self.memory else ():
            entry.learnt = learnt(entry.file) if learnt and entry.file else 0.0
        try:
            decision = policy.decide(collector.moment())
            pages, major, reason = list(dict.fromkeys(decision.fold)), bool(decision.major), str(decision.reason)
        except TimeoutError:
            self.failures.append("the policy was too slow, so the plan was kept")
        except Exception as error:
            self.failures.append(f"the policy raised {type(error).__name__}, so the plan was kept")
        else:
            if pages or major:
                self._apply(collector.collect(pages, major, reason or "policy"))

    def fit(self) -> None:
        """Collect at once, whatever the turn or the policy, if the view is too large."""
        view, scale = self.branch.view, self.conversation.scale
        window, ceiling = self.model.window * _HEADROOM / scale, self.options.max_context * _HEADROOM / scale
        if 0 < ceiling < window and self.request.is_main:
            self._make_room(ceiling, hard=False)
            if view.tokens * scale > self.options.max_context:
                self.failures.append(
                    f"what can never be paged out is over the ceiling of {self.options.max_context:,} tokens: "
                    "raise --max-context, or compact the conversation"
                )
        if view.tokens > window:
            self._make_room(window, hard=True)
        if view.tokens > window:
            self.failures.append("what can never be paged out nearly fills the window: compact the conversation")

    def switch_to(self, plan: Plan) -> None:
        self.plan = plan
        self.branch.follow(self.request.history, plan)
        self.branch.view.render(self.request, plan, self.model)

    def _apply(self, change: Change | None) -> None:
        if change and change.wording is WORDING and self._project_recall():
            change = replace(change, wording=PROJECT_WORDING)
        if change:
            self.switch_to(self.plan.then(change))

    def _project_recall(self) -> ProjectRecall | None:
        if self.memory and self.memory.recalls and self.conversation.project:
            return partial(self.memory.recall, self.conversation)
        return None

    def _make_room(self, limit: float, *, hard: bool) -> None:
        self._apply(make_room(self._collector(), limit, self._with_pins().pins, hard=hard))

    def _with_pins(self) -> Options:
        handles, pins = frozenset(self.records.pinned(self.conversation.id)), self.options.pins
        return replace(self.options, pins=Pinned(handles=handles, **asdict(pins))) if handles else self.options

    def _collector(self, options: Options = PLAIN, *, in_place: bool = False) -> Collector:
        """A forced collection heeds none of the user's options."""
        branch, cache = self.branch, PromptCache(self.conversation.cache)
        return Collector(self.request, self.model, branch.view, branch.table, cache, self.now, options, in_place)


def _mentions_us(history: Sequence[Link], settled: int) -> bool:
    """Whether new messages call a tool of ours or refer to one, which must then be declared."""
    for link in reversed(history):
        if link.replies <= settled and settled:
            break
        for block in link.message.blocks:
            if block.tool.startswith(OUR_TOOLS) or (block.opaque and OUR_TOOLS.encode() in bytes(block.wire)):
                return True
    return False
