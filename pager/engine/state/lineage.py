"""Finding a request's plan.

Every request records the head of its history with its plan, and inherits the plan of its longest recorded prefix. So
retries, forks, rewinds, subagents and resumes need no special case. Two things do:

- Until its first tool call, whose id is unique, a history could be anyone's. It is recorded under its session, and
  under its tools for a fork, which comes with a new session and one more reply.
- A client that compacts or reshapes its history breaks the chain. The latest plan of that session and agent is then
  the donor, from which folds and answers carry over.
"""

from dataclasses import dataclass

from msgspec.structs import replace

from pager.core.history import Link, Request, digest
from pager.engine.plan.plan import NO_PLAN, RENDERING, Change, Plan
from pager.engine.state.records import Changes, Head, Records


class NewerPlan(Exception):
    """A later release made this plan, and renders it in a way that this one doesn't know."""


@dataclass(frozen=True, slots=True)
class Lineage:
    conversation: str  # empty for one that we have not met
    plan: Plan = NO_PLAN
    fallback: bytes = b""  # the id of the last plan on this branch that the API accepted
    settled: int = 0  # the replies in the recorded prefix
    head: Head | None = None  # for a retry: the record of this very history
    donor: Plan | None = None
    replaced: bytes = b""  # the head of the donor's history


def lane_key(request: Request) -> bytes:
    caller = request.caller
    return digest("lane", caller.session, caller.agent + caller.dialect) if caller.session else b""


def head_keys(request: Request, link: Link) -> list[bytes]:
    if link.tool_calls:
        return [link.head]
    by_tools = digest(link.head, b"".join([tool.digest for tool in request.tools]))
    return [digest(link.head, lane_key(request) or by_tools), by_tools]


def find_lineage(records: Records, request: Request, known: Plan) -> Lineage:
    """`known` is any plan at hand, which saves reading its changes again."""
    last = request.history[-1]
    lineage = _by_chain(records, request, known)
    # One reply past the recorded prefix is a conversation going on, or a fork of it.
    if lineage.conversation and last.replies - lineage.settled <= 1:
        return lineage
    latest = records.latest(lane) if (lane := lane_key(request)) else None
    if not latest or not (donor := load_plan(records, latest.conversation, latest.plan, known)):
        return lineage
    unrecorded = {
        tool_call.call_id
        for link in request.history
        if link.replies > lineage.settled
        for tool_call in link.message.tool_calls
    }
    made_here = (plan for plan, change in reversed(donor.changes.items()) if change.anchor[1] in unrecorded)
    if ancestor := next(made_here, None):
        donor = load_plan(records, latest.conversation, ancestor, donor)
    elif lineage.conversation or not request.is_main:
        return lineage
    else:
        kept = Change(rendering=RENDERING, wording=donor.wording, loading=donor.loading, earlier=donor.earlier)
        donor = NO_PLAN.then(replace(kept, deferral=donor.deferral, definitions=donor.definitions))
    return Lineage(latest.conversation, settled=lineage.settled, donor=donor, replaced=latest.head)


def load_plan(records: Changes, conversation: str, plan_id: bytes, known: Plan) -> Plan | None:
    """None if part of it is missing."""
    changes = []
    while plan_id and plan_id != known.id:
        change = known.changes.get(plan_id) or records.change(conversation, plan_id)
        if not change:
            return None
        if change.rendering > RENDERING:
            raise NewerPlan
        changes.append((plan_id, change))
        plan_id = change.parent
    base = known if plan_id else NO_PLAN
    return base.followed_by(reversed(changes)) if changes else base


def _by_chain(records: Records, request: Request, known: Plan) -> Lineage:
    last = request.history[-1]
    for link in reversed(request.history):
        if link.message.role == "assistant" and link is not last:
            continue
        replies_since = last.replies - link.replies
        for key in head_keys(request, link)[: 2 if replies_since == 1 else 1]:
            if (head := records.head(key)) and (plan := load_plan(records, head.conversation, head.plan, known)):
                fallback = head.plan if replies_since else head.fallback  # a reply shows that it was accepted
                return Lineage(head.conversation, plan, fallback, link.replies, head if link is last else None)
    return Lineage("")
