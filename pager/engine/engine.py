"""One request, from history to view:

    find the plan -> answer faults -> ask the policy -> commit -> render

Sending the original history is never a fallback. It may be far past the window, and it would undo our edits, which
invalidates the thinking made since. Whatever fails, the plan stays as it was.
"""

import dataclasses
from collections import Counter
from collections.abc import Container

from msgspec.structs import replace

from pager.core.history import Block, Purpose, Request, digest
from pager.core.models import Models
from pager.core.projects import project_of
from pager.dialects.base import Deferring, Dialect, Reply, Unpageable
from pager.engine.accounts.settling import settle
from pager.engine.accounts.step import Outcome, Step
from pager.engine.plan.plan import NO_PLAN, Plan
from pager.engine.plan.wording import PROJECT_WORDING, WORDING
from pager.engine.planning.options import PLAIN, Options
from pager.engine.planning.planner import Planner, naming_our_tools
from pager.engine.render.markers import client_markers
from pager.engine.render.view import View
from pager.engine.sending import Sending
from pager.engine.state.beliefs import Beliefs
from pager.engine.state.branch import Branch
from pager.engine.state.forecast import last_requests_entries
from pager.engine.state.lineage import Lineage, find_lineage, head_keys, lane_key, load_plan
from pager.engine.state.project import Memory
from pager.engine.state.records import Conversation, Head, Record, Records, Unwritable
from pager.engine.state.upstreams import Upstream
from pager.search.tools.finder import Finder
from policies import Policy
from policies.interface import is_replay_only


class Stray(Unpageable):
    """A side request that belongs to no conversation that we know."""


class Engine:
    """It has no state of its own. Threads may share it, as long as each has a branch to itself."""

    def __init__(
        self,
        dialect: Dialect,
        records: Records,
        policy: Policy,
        models: Models,
        options: Options = PLAIN,
        *,
        live: bool = True,
        in_shadow: bool = False,
        finder: Finder | None = None,
        memory: Memory | None = None,
    ) -> None:
        """Unless it is `live`, a step's messages lack our markers and no saving is worked out. Replay needs neither."""
        self._live = live
        self._in_shadow = in_shadow
        self._finder = finder or Finder()
        self._memory = memory
        self._options = options
        self._dialect = dialect
        self._records = records
        self._policy = policy
        self._in_place = is_replay_only(policy)
        self._models = models
        ours = [dialect.tool(*wording.recall.fields) for wording in (WORDING, PROJECT_WORDING)]
        if isinstance(dialect, Deferring):
            ours += [dialect.read_tool(bytes(dialect.deferred(tool).wire)) for tool in ours]
        self._our_tools = {tool.digest for tool in ours}

    def step(self, branch: Branch, request: Request, now: float, off: Container[str] = ()) -> Step:
        """Raises `Unpageable` for a request that should go on as it came. `off` holds conversations to freeze."""
        lineage, planner = self._begin(branch, request, now, off)
        inherited, is_new = planner.plan, not lineage.head
        planner.read_pages(anew=bool(lineage.donor))
        planner.declare_recall(lineage)
        if is_new:
            planner.answer(lineage)
            planner.cut(lineage)
        planner.load_tools(lineage, self._finder)
        uncollected = None
        if self._live:
            uncollected = planner.beliefs.forecast(branch.view, client_markers(branch.view, request))
        planner.guard()
        if not self._in_place:
            planner.unbind()
        required = planner.plan
        if request.caller.purpose is not Purpose.COUNT and not planner.is_frozen:
            if is_new and request.is_main and planner.may_save:
                planner.consult(self._policy, in_place=self._in_place)
            planner.fit()
        step = self._finish(planner, self._record(lineage, planner, inherited, required))
        step.collection = next(
            (change.reason for change in planner.plan.since(inherited) or () if change.collected), ""
        )
        step.uncollected = uncollected if step.collection else None
        step.pages_out = len(planner.plan.out) - len(inherited.out)
        if is_new and request.is_main:
            step.faults = dict(Counter([fault.kind for fault in branch.table.faults.at(request.history[-1].replies)]))
            step.faulted_files = branch.table.faults.files_at(request.history[-1].replies) if step.faults else []
        return step

    def frozen_step(self, request: Request, now: float) -> Step:
        """The inherited plan and nothing more, for when `step` has failed."""
        lineage, planner = self._begin(Branch(self._dialect), request, now)
        if request.guarded and any(out.run for out in planner.plan.out.values()):
            raise Unpageable("its tool calls could not be brought back for auto mode")
        return self._finish(planner, self._record(lineage, planner, planner.plan, planner.plan))

    def clients_own_tools(self, request: Request) -> list[Block]:
        """For a `Stray`: its tools without those of our MCP server, which would cost it the cache and its thinking."""
        if any(block.opaque for block in naming_our_tools(request.history, 0)):  # a reference may not dangle
            return list(request.tools)
        view = View(self._dialect)
        view.render(dataclasses.replace(request, history=()), NO_PLAN, self._models[request.model])
        return view.tools

    def settle(self, step: Step, status: int, reply: Reply) -> Outcome:
        return settle(self._dialect, self._records, step, status, reply)

    def _begin(self, branch: Branch, request: Request, now: float, off: Container[str] = ()) -> tuple[Lineage, Planner]:
        if request.tools and request.tools[0].digest in self._our_tools:
            raise Unpageable("another ctxpager has already rendered it")
        lineage = find_lineage(self._records, request, branch.view.plan)
        if not lineage.conversation and not request.is_main:
            raise Stray("it is a side request, and no part of a conversation")
        name = lineage.conversation or digest(head_keys(request, request.history[-1])[0], "conversation")[:8].hex()
        caller, model = request.caller, self._models[request.model]
        conversation = self._records.conversation(name) or Conversation(
            name, now, now, caller.session, caller.agent, project_of(request)
        )
        upstream = Upstream(caller.upstream, request.model)
        beliefs = Beliefs(conversation, self._records.upstream(upstream.key) or upstream, model, now)
        options = PLAIN if name in off else self._options
        planner = Planner(
            self._dialect, self._records, options, branch, request, model, beliefs, self._memory, name in off
        )
        planner.inherit(lineage)
        if conversation.cache is None:
            entries = last_requests_entries(branch.view, client_markers(branch.view, request), now)
            planner.assume(replace(conversation, cache=entries))
        return lineage, planner

    def _record(self, lineage: Lineage, planner: Planner, inherited: Plan, required: Plan) -> Record:
        """If the plan can't be made durable, no page leaves, and what had to change is held in memory."""
        request, last = planner.request, planner.request.history[-1]
        lane = lane_key(request) if request.is_main and last.replies else b""
        fallback = inherited.id if lineage.donor or lineage.plan.ended else lineage.fallback

        def record() -> Record:
            revision = lineage.head.revision + (planner.plan is not lineage.plan) if lineage.head else 0
            head = Head(planner.conversation.id, planner.plan.id, fallback, revision)
            return Record(head_keys(request, last), head, planner.plan, request.history, lane)

        if request.caller.purpose is Purpose.COUNT:
            return record()
        # A move to another branch is committed too, or a crash could leave the abandoned one as this one's donor.
        latest = self._records.latest(lane) if lane else None
        moved = latest.plan != planner.plan.id if latest else bool(lane and planner.plan.out)
        if planner.plan is lineage.plan and not moved:
            self._records.note(record())
            return record()
        try:
            winner = self._records.commit(record())
        except Unwritable as error:
            planner.failures.append(str(error))
            planner.switch_to(required)
            self._records.note(record())
            return record()
        if winner.plan != planner.plan.id:  # another process was given the same request first
            planner.switch_to(load_plan(self._records, winner.conversation, winner.plan, inherited) or planner.plan)
            planner.guard()
        return record()

    def _finish(self, planner: Planner, record: Record) -> Step:
        return Sending(planner, self._live, self._in_shadow).step(record)
