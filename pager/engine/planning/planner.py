"""Deciding the plan for one request: first what must change, and then what may."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import takewhile

from msgspec.structs import asdict, replace

from pager.core.history import Block, Link, Purpose, Request
from pager.core.models import Model
from pager.dialects.base import Deferring, Dialect
from pager.engine.accounts.rejections import MAX_STRIKES
from pager.engine.pages.entry import Pinned
from pager.engine.pages.recall import ProjectRecall
from pager.engine.passes.answer_faults import answer_faults
from pager.engine.passes.make_room import make_room
from pager.engine.passes.shorten_logs import admit
from pager.engine.passes.tools.defer import stubs_pay
from pager.engine.passes.tools.stubs import LazyTools
from pager.engine.plan.edits import Edit
from pager.engine.plan.plan import NO_PLAN, RENDERING, Change, Plan
from pager.engine.plan.wording import OUR_TOOLS, PROJECT_WORDING, WORDING
from pager.engine.planning.collector import Collector
from pager.engine.planning.inheritance import carry_over, successor
from pager.engine.planning.options import PLAIN, Options
from pager.engine.planning.recall_tool import RecallTool
from pager.engine.state.beliefs import Beliefs
from pager.engine.state.branch import Branch
from pager.engine.state.lineage import Lineage
from pager.engine.state.project import Memory
from pager.engine.state.records import Conversation, Records
from pager.engine.state.upstreams import Quirk
from pager.search.tools.finder import Finder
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
    beliefs: Beliefs
    memory: Memory | None = None
    off: bool = False  # the user has frozen the plan
    plan: Plan = NO_PLAN
    failures: list[str] = field(default_factory=list)

    @property
    def conversation(self) -> Conversation:
        return self.beliefs.conversation

    @property
    def is_frozen(self) -> bool:
        return self.off or self.conversation.strikes >= MAX_STRIKES

    @property
    def may_save(self) -> bool:
        """Whether an edit may be made that only saves money."""
        return not self.is_frozen and not self.conversation.breaker.is_open(self.beliefs.now)

    def inherit(self, lineage: Lineage) -> None:
        history = self.request.history
        self.plan = lineage.plan
        if lineage.donor:
            table = self.branch.follow(history, NO_PLAN)
            change = carry_over(lineage.donor, lineage.replaced, table, history[-1].replies)
            change = change if self.model.sheds_thinking else replace(change, thinking=())
            self.plan = NO_PLAN.then(self._recall.carried(change, table.turn_began))
        elif self.plan.ended:
            self.plan = NO_PLAN.then(
                successor(self.plan, history[-1].replies, binds_thinking=self.model.binds_thinking)
            )
        self.branch.view.render(self.request, self.plan, self.model)

    def assume(self, conversation: Conversation) -> None:
        """Go on with this guess about the conversation's caches, and keep it for its other requests."""
        self.beliefs = dataclasses.replace(self.beliefs, conversation=conversation)
        if self.request.caller.purpose is not Purpose.COUNT:
            self.records.note(conversation)

    def read_pages(self, *, anew: bool) -> None:
        self.branch.follow(self.request.history, self.plan, anew=anew)

    def declare_recall(self, lineage: Lineage) -> None:
        """Where the history names the tool, where it can reach other conversations, or where it can't stay deferred."""
        plan, recall, replies = self.plan, self._recall, self.request.history[-1].replies
        change = Change(rendering=RENDERING, anchor=self.branch.table.anchor, start=replies + 1)
        if plan.loading and not self._can_defer:
            self._apply(recall.declared_plainly(plan, change))
        elif plan.wording or lineage.head:
            return
        elif not lineage.conversation and not replies and self._project_recall() and not self.off:
            self._apply(recall.offered(plan, change, 1, 1))
        elif naming := naming_our_tools(self.request.history, lineage.settled):
            # A call can be answered without the tool, and is not worth the whole cache. A reference can't dangle.
            if lineage.conversation and recall.spoils_prefix(plan) and not any(block.opaque for block in naming):
                return
            if not lineage.conversation and self.model.binds_thinking:  # it is bound to a view that we have lost
                change = replace(change, start=1, thinking=((1, replies),))
            self._apply(recall.declared(plan, change))

    def answer(self, lineage: Lineage) -> None:
        """Answer the faults."""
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
        if answers:
            start = min(born for born, _ in answers)
            # Only after the store was lost does this reach behind the newest reply.
            thinking = ((start + 1, replies),) if start < replies and self.model.binds_thinking else ()
            self._apply(
                Change(rendering=RENDERING, anchor=table.anchor, start=start, answers=answers, thinking=thinking)
            )

    def cut(self, lineage: Lineage) -> None:
        """Shorten the long logs that have just arrived, if the recall tool can be had without spoiling the cache."""
        table, replies = self.branch.table, self.request.history[-1].replies
        if not self.options.log_tokens or not self.may_save or self._recall.spoils_prefix(self.plan):
            return
        cuts = {}
        for entry in table.since(max(lineage.settled, replies - 1)):
            is_new = entry.key not in self.plan.answers and entry.key not in self.plan.out
            if is_new and (cut := admit(self.dialect, entry, self.options.log_tokens)):
                cuts[entry.key] = cut
        if cuts:
            change = Change(rendering=RENDERING, anchor=table.anchor, start=replies, answers=cuts)
            self._apply(self._recall.offered(self.plan, change, replies + 1, table.turn_began))

    def load_tools(self, lineage: Lineage, finder: Finder) -> None:
        """Defer tools where that is due, and answer the searches for them."""
        lazy = LazyTools(self.dialect, self.records, finder, self.branch, self.request, self._recall, self.beliefs)
        if lineage.donor or not lineage.conversation:
            self._apply(lazy.begin(self.options))
        if self.plan.deferral:
            self._apply(lazy.adapt(goes_to_stubs=not self._can_defer or self._deferral_loses(lineage)))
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
        learnt = self.memory.learnt(self.conversation, self.beliefs.now) if self.memory else None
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
        if change:
            self.switch_to(self.plan.then(change))

    def _deferral_loses(self, lineage: Lineage) -> bool:
        """Whether stubs would now pay at an upstream that mishandles deferral. They cost the model its thinking."""
        quirks = self.beliefs.quirks & {Quirk.BILLS_DEFERRED, Quirk.MISSES_DEFERRED}
        if not quirks or lineage.head or not self.request.is_main or self.is_frozen:
            return False
        collector = self._collector()
        if not collector.is_safe:
            return False
        return Quirk.MISSES_DEFERRED in quirks or stubs_pay(self.branch.view.hidden_tokens, collector.moment())

    @property
    def _can_defer(self) -> bool:
        """Whether a deferred tool would be accepted."""
        is_refused = Quirk.REFUSES_DEFERRED in self.conversation.suspected
        is_known = isinstance(self.dialect, Deferring) and self.request.caching == "marked" and self.model.defers_tools
        return is_known and not is_refused

    @cached_property
    def _recall(self) -> RecallTool:
        may_defer = self._can_defer and self.beliefs.allow(Edit.TOOLS)
        return RecallTool(self.request, self.model, PROJECT_WORDING if self._project_recall() else WORDING, may_defer)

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
        view, table = self.branch.view, self.branch.table
        return Collector(self.request, self.model, view, table, self.beliefs, self._recall, options, in_place)


def naming_our_tools(history: Sequence[Link], settled: int) -> list[Block]:
    """The blocks of new messages that call a tool of ours or refer to one."""
    new = takewhile(lambda link: link.replies > settled or not settled, reversed(history))
    return [
        block
        for link in new
        for block in link.message.blocks
        if block.tool.startswith(OUR_TOOLS) or (block.opaque and OUR_TOOLS.encode() in bytes(block.wire))
    ]
