"""One request, from history to view:

    find the plan -> run the plan passes -> commit -> run the marker passes

Sending the original history is never a fallback. It may be far past the window, and it would undo our edits, which
invalidates the thinking made since. Whatever fails, the plan stays as it was. docs/engine.md is the guide.
"""

import dataclasses
from collections import Counter
from collections.abc import Container

from msgspec.structs import replace

from pager.core import traits
from pager.core.events import NO_CONVERSATION
from pager.core.history import Block, Kind, Purpose, Request, digest
from pager.core.models import Models
from pager.core.projects import project_of
from pager.dialects.base import Deferring, Dialect, Reply, Unpageable
from pager.engine.accounts.rejections import REJECTIONS
from pager.engine.accounts.settling import settle
from pager.engine.accounts.step import Outcome, Step
from pager.engine.accounts.work import work_in
from pager.engine.passes.order import PASSES
from pager.engine.passes.restore_calls import RestoreCalls
from pager.engine.plan.plan import NO_PLAN
from pager.engine.plan.wording import PROJECT_WORDING, WORDING, naming_our_tools
from pager.engine.planning.options import PLAIN, Options
from pager.engine.planning.planner import Planner
from pager.engine.planning.situation import Setup, Situation
from pager.engine.planning.tool_notes import note_tools
from pager.engine.render.markers import client_markers
from pager.engine.render.view import View
from pager.engine.sending import make_step
from pager.engine.state import groups, summaries
from pager.engine.state.beliefs import Beliefs
from pager.engine.state.branch import Branch
from pager.engine.state.forecast import last_requests_entries
from pager.engine.state.lineage import (
    find_lineage,
    head_keys,
    lane_key,
    load_plan,
    record_keys,
    record_lane,
)
from pager.engine.state.outlook import Outlook, kind_of_run
from pager.engine.state.project import Memory
from pager.engine.state.records import Conversation, Head, Latest, Record, Records, Unwritable
from pager.engine.state.tool_usage import RECENT
from pager.engine.state.trial import Trial
from pager.engine.state.upstreams import Upstream
from pager.search.tools.finder import Finder
from policies import Policy


class Stray(Unpageable):
    """A side request that belongs to no conversation that we know."""


class Engine:
    """Turns requests into steps, and responses into outcomes. It has no state of its own.

    Threads may share it, as long as each has a branch to itself.
    """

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
        self._setup = Setup(dialect, records, policy, options, finder or Finder(), memory, live, in_shadow)
        self._models = models
        self._holdout = options.holdout if live and not in_shadow else 0.0  # neither replay nor a shadow draws
        ours = [dialect.tool(*wording.recall.fields) for wording in (WORDING, PROJECT_WORDING)]
        if isinstance(dialect, Deferring):
            ours += [dialect.read_tool(bytes(dialect.deferred(tool).wire)) for tool in ours]
        self._our_tools = {tool.digest for tool in ours}

    def step(self, branch: Branch, request: Request, now: float, off: Container[str] = ()) -> Step:
        """The request as it goes upstream. `off` has the conversations that the user has frozen.

        Raises `Unpageable` for a request that should go on as it came.
        """
        planner = self._begin(branch, request, now, off)
        situation, request = planner.situation, planner.situation.request
        planner.read_pages()
        planner.decide_plan(PASSES)
        if request.is_main:
            note_tools(situation)
        step = make_step(planner, self._keep(planner), PASSES)
        if request.is_main and not situation.is_retry:
            faults = situation.table.faults
            step.faults = dict(Counter([fault.kind for fault in faults.at(situation.replies)]))
            step.faulted_files = faults.files_at(situation.replies) if step.faults else []
            if situation.conversation.draw:
                step.work = work_in(situation)
        return step

    def inherited_step(self, request: Request, now: float) -> Step:
        """The request under its inherited plan, with no pass run, for when `step` has failed."""
        planner = self._begin(Branch(self._setup.dialect), request, now)
        if request.guarded and any(out.run for out in planner.inherited.out.values()):
            raise Unpageable("its tool calls could not be brought back for auto mode")
        return make_step(planner, self._keep(planner), passes=())

    def clients_own_tools(self, request: Request) -> list[Block]:
        """A `Stray`'s tools without those of our MCP server, which would cost it the cache and its thinking."""
        if any(block.opaque for block in naming_our_tools(request.history, 0)):  # a reference may not dangle
            return list(request.tools)
        view = View(self._setup.dialect)
        view.render(dataclasses.replace(request, history=()), NO_PLAN, self._models[request.model])
        return view.tools

    def settle(self, step: Step, status: int, reply: Reply) -> Outcome:
        """What the response to a step means for us. What it teaches is noted in the records."""
        if step.is_held_out and status in REJECTIONS:  # there is nothing of ours to take back
            return Outcome()
        outcome = settle(self._setup.dialect, self._setup.records, step, status, reply)
        return Outcome(unpaged=reply.usage) if step.is_held_out else outcome

    def note_summary(self, step: Step, summary: str) -> None:
        """Keep what the history that goes on from this summary will be known by, in whichever session it comes."""
        for lane in summaries.lanes_for(summary, lane_key(step.request)):
            self._setup.records.note(dataclasses.replace(step.record, lane=lane))

    def _begin(self, branch: Branch, request: Request, now: float, off: Container[str] = ()) -> Planner:
        records, request = self._setup.records, _with_purpose(request)
        if request.tools and request.tools[0].digest in self._our_tools:
            raise Unpageable("another ctxpager has already rendered it")
        lineage = find_lineage(records, request, branch.view.plan)
        if not lineage.conversation and not request.is_main:
            raise Stray(NO_CONVERSATION)
        name = lineage.conversation or digest(head_keys(request, request.history[-1])[0], "conversation")[:8].hex()
        upstream = Upstream(request.caller.upstream, request.model)
        known = records.known(name, upstream.key, lane_key(request))
        conversation = known.conversation or _new_conversation(records, name, request, now, self._holdout)
        model, trial = self._models[request.model], _trial_of(conversation, request)
        beliefs = Beliefs(conversation, known.upstream or upstream, model, now, request.caller, trial)
        branch.enter(records, name)
        is_frozen = name in off or conversation.is_control
        planner = Planner(Situation(self._setup, request, lineage, branch, beliefs, known, is_frozen))
        if conversation.cache is None:
            entries = last_requests_entries(branch.view, client_markers(branch.view, request), now)
            planner.assume(replace(conversation, cache=entries))
        return planner

    def _keep(self, planner: Planner) -> Record:
        """Record the request. If its plan can't be made durable, no page leaves, and the rest is only noted."""
        situation, records = planner.situation, self._setup.records
        record = _record(planner)
        if situation.only_counts:
            return record
        # A new draw is committed, since the session's next request may go to another proxy with another `holdout`.
        is_drawn = situation.conversation.draw is not None and not situation.known.conversation
        if is_drawn and not situation.request.caller.agent:
            record = dataclasses.replace(record, lane=groups.drawn_lane(situation.request))
        is_same_plan = situation.plan is situation.lineage.plan and not _has_moved(record, situation.known.latest)
        if is_same_plan and not is_drawn:
            records.note(record)
            return record
        try:
            winner = records.commit(record)
        except Unwritable as error:
            situation.failures.append(str(error))
            planner.switch_to(planner.fallback)
            # A commit that failed as it was synced may have landed all the same, so what is sent must outrank it.
            sent = _record(planner)
            sent = dataclasses.replace(sent, head=replace(sent.head, revision=record.head.revision + 1))
            records.note(sent)
            return sent
        if winner.plan != record.plan.id:  # another process was given the same request first
            planner.switch_to(load_plan(records, winner.conversation, winner.plan, planner.inherited) or record.plan)
            planner.decide_plan([RestoreCalls()])
            return _record(planner)
        return record


def _with_purpose(request: Request) -> Request:
    """Not every client says in a header that it asks for a summary or a title."""
    newest = request.history[-1]
    prompts = [link.message for link in request.history[-3:] if link.replies == newest.replies]
    blocks = [block for message in prompts if message.role == "user" for block in message.blocks]
    texts = [block.text for block in blocks if block.kind is Kind.TEXT] if request.is_main else []
    if any(map(traits.SUMMARY_REQUEST.search, texts)):
        purpose = Purpose.SUMMARY
    elif not newest.replies and any(map(traits.TITLE_REQUEST.match, texts)):
        purpose = Purpose.SIDE
    else:
        return request
    return dataclasses.replace(request, caller=dataclasses.replace(request.caller, purpose=purpose))


def _trial_of(conversation: Conversation, request: Request) -> Trial | None:
    trial, newest = conversation.trial, request.history[-1]
    if not trial or not (trial.head == newest.head or (request.is_main and trial.replies == newest.replies)):
        return None
    return trial if trial.is_in(request.history) else replace(trial, window=0)  # what was too large may be gone


def _new_conversation(records: Records, name: str, request: Request, now: float, holdout: float) -> Conversation:
    caller, project, kind = request.caller, project_of(request), kind_of_run(request)
    alike = [each for each in records.recent(RECENT) if each.kind == kind and each.pauses.calls]
    outlook = Outlook.after([(each.pauses, each.project == project) for each in alike])
    draw = groups.draw_for(records, request, name, holdout)
    return Conversation(name, now, now, caller.session, caller.agent, project, kind=kind, outlook=outlook, draw=draw)


def _has_moved(record: Record, latest: Latest | None) -> bool:
    """A move to another line is committed too, or a crash could leave the abandoned one as this one's donor."""
    if not record.lane:
        return False
    return latest.plan != record.plan.id if latest else bool(record.plan.out)


def _record(planner: Planner) -> Record:
    situation = planner.situation
    request, lineage, plan = situation.request, situation.lineage, situation.plan
    revision = lineage.head.revision if lineage.head else lineage.revision
    if lineage.head and plan is not lineage.plan:
        revision += 1
    accepted = planner.inherited.id if lineage.donor or lineage.plan.ended else lineage.fallback
    head = Head(situation.conversation.id, plan.id, accepted, revision, request.history[-1].head)
    return Record(record_keys(request), head, plan, request.history, record_lane(request, situation.known.latest))
