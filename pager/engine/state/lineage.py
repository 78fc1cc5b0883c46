"""Finding a request's plan.

Every request records the head of its history with its plan, and inherits the plan of its longest recorded prefix. So
retries, forks, rewinds, subagents and resumes need no special case. Two things do:

- Until its first tool call, whose id is unique, a history could be anyone's. It is recorded under its session, and
  under its tools for a fork, which comes with a new session and one more reply.
- A client that compacts or reshapes its history breaks the chain. The latest plan of that session and agent is then
  the donor, from which folds and answers carry over.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from pager.core.history import Link, Request, digest
from pager.engine.plan.plan import NO_PLAN, Change, Plan
from pager.engine.state.records import Changes, Head, Records

_NEAREST = 4  # keys in the first lookup, among which is the last request of a conversation that is going on


class NewerPlan(Exception):
    """A later release made this plan, and renders it in a way that this one doesn't know."""


@dataclass(frozen=True, slots=True)
class Lineage:
    """What a request goes on from."""

    conversation: str  # empty for one that we have not met
    plan: Plan = NO_PLAN
    fallback: bytes = b""  # the id of the last plan on this line that the API accepted
    recorded: int = 0  # the replies in the recorded prefix
    head: Head | None = None  # for a retry: the record of this very history
    donor: Plan | None = None
    replaced: bytes = b""  # the head of the donor's history


def lane_key(request: Request) -> bytes:
    """The key of a request's lane: its agent in its session. Empty if it names no session."""
    caller = request.caller
    return digest("lane", caller.session, caller.agent + caller.dialect) if caller.session else b""


def head_keys(request: Request, link: Link) -> list[bytes]:
    """The keys under which the history that ends at `link` is recorded, the most particular first."""
    if link.tool_calls:
        return [link.head]
    by_tools = digest(link.head, b"".join([tool.digest for tool in request.tools]))
    return [digest(link.head, lane_key(request) or by_tools), by_tools]


def find_lineage(records: Records, request: Request, known: Plan) -> Lineage:
    """What a request goes on from. `known` is any plan at hand, which saves reading its changes again."""
    last = request.history[-1]
    lineage = _by_chain(records, request, known)
    # One reply past the recorded prefix is a conversation going on, or a fork of it.
    if lineage.conversation and last.replies - lineage.recorded <= 1:
        return lineage
    latest = records.latest(lane) if (lane := lane_key(request)) else None
    if not latest or not (donor := load_plan(records, latest.conversation, latest.plan, known)):
        return lineage
    unrecorded = {
        tool_call.call_id
        for link in request.history
        if link.replies > lineage.recorded
        for tool_call in link.message.tool_calls
    }
    made_here = (plan for plan, change in reversed(donor.changes.items()) if change.anchor[1] in unrecorded)
    if ancestor := next(made_here, None):
        donor = load_plan(records, latest.conversation, ancestor, donor)
    elif lineage.conversation or not request.is_main:
        return lineage
    else:
        donor = NO_PLAN.then(Change.of(donor.decisions().without_messages(), anchor=(0, "")))
    return Lineage(latest.conversation, recorded=lineage.recorded, donor=donor, replaced=latest.head)


def load_plan(records: Changes, conversation: str, plan_id: bytes, known: Plan) -> Plan | None:
    """The plan with this id. None if part of it is missing."""
    changes = []
    stored: Mapping[bytes, Change] = {}
    while plan_id and plan_id != known.id:
        if plan_id not in known.changes and not stored:
            stored = records.changes(conversation)
        if not (change := known.changes.get(plan_id) or stored.get(plan_id)):
            return None
        if change.is_from_later_release:
            raise NewerPlan
        changes.append((plan_id, change))
        plan_id = change.parent
    base = known if plan_id else NO_PLAN
    return base.followed_by(reversed(changes)) if changes else base


def _by_chain(records: Records, request: Request, known: Plan) -> Lineage:
    last, prefixes = request.history[-1], _prefixes(request)
    for most in (_NEAREST, None):
        batch = list(islice(prefixes, most))
        heads = records.heads([key for _, key in batch]) if batch else {}
        for link, key in batch:
            if (head := heads.get(key)) and (plan := load_plan(records, head.conversation, head.plan, known)):
                was_answered = link.replies < last.replies  # and so was accepted
                fallback = head.plan if was_answered else head.fallback
                return Lineage(head.conversation, plan, fallback, link.replies, head if link is last else None)
    return Lineage("")


def _prefixes(request: Request) -> Iterator[tuple[Link, bytes]]:
    """Each prefix that an earlier request may have been, the longest first, with each key that it would be under."""
    last = request.history[-1]
    for link in reversed(request.history):
        if link.message.role != "assistant" or link is last:
            keys = head_keys(request, link)
            may_be_fork = last.replies - link.replies == 1
            yield from ((link, key) for key in (keys if may_be_fork else keys[:1]))
