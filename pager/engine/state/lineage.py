"""Finding a request's plan.

Every request records the head of its history with its plan, and inherits the plan of its longest recorded prefix. So
retries, forks, rewinds, subagents and resumes need no special case. Two things do:

- Until its first tool call, whose id is unique, a history could be anyone's. It is recorded under its session, and
  under its tools for a fork, which comes with a new session and one more reply.
- A client that reshapes or compacts its history breaks the chain. The plan of the history that it replaced is then the
  donor, from which folds and answers carry over. A reshaped history is known by its tool calls. A compacted one is
  known by the end of its summary, or else as the one for which this session and agent last asked for a summary, or
  else as their latest.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

import msgspec

from pager.core.history import Link, Purpose, Request, digest, is_unique_id
from pager.engine.plan.plan import NO_PLAN, Change, Plan
from pager.engine.state import summaries
from pager.engine.state.records import Changes, Head, Latest, Records

_NEAREST = 4  # keys in the first lookup, among which is the last request of a conversation that is going on


class NewerPlan(Exception):
    """A later release made this plan, and renders it in a way that this one doesn't know."""


class Lineage(msgspec.Struct, frozen=True):
    """What a request goes on from."""

    conversation: str  # empty for one that we have not met
    plan: Plan = NO_PLAN
    fallback: bytes = b""  # the id of the last plan on this line that the API accepted
    recorded: int = 0  # the replies in the recorded prefix
    head: Head | None = None  # for a retry: the record of this very history
    donor: Plan | None = None
    replaced: bytes = b""  # the head of the donor's history
    revision: int = 0  # with which its record outranks one that an earlier, identical history has left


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


def record_keys(request: Request) -> list[bytes]:
    """All the keys under which a request is recorded."""
    keys = head_keys(request, request.history[-1])
    return keys + list(islice(_call_keys(request), 1)) if request.is_main else keys


def record_lane(request: Request, latest: Latest | None) -> bytes:
    """The lane in which a request becomes the latest. Empty for none. `latest` is that of its own lane."""
    if not request.history[-1].replies or not (lane := lane_key(request)):
        return b""
    if request.caller.purpose is Purpose.SUMMARY:
        return _summaries_lane(lane)
    return lane if request.is_main or not latest else b""  # a fork may begin with a side request


def find_lineage(records: Records, request: Request, known: Plan) -> Lineage:
    """What a request goes on from. `known` is any plan at hand, which saves reading its changes again."""
    last = request.history[-1]
    lineage = _by_chain(records, request, known)
    summary = summaries.summary_in(request.history) if request.is_main and not last.tool_calls else ""
    named = _first(records, summaries.lanes_in(summary, lane_key(request)))
    if named and _goes_on_from(records, request, lineage, named):
        replaced: Latest | None = named
    elif lineage.conversation and last.replies - lineage.recorded <= 1:  # a conversation going on, or a fork of it
        return lineage
    else:
        replaced = _by_calls(records, request, lineage.recorded)
    if not replaced and not lineage.conversation and request.is_main:
        replaced = _compacted(records, request, known)
    if not replaced or not (donor := load_plan(records, replaced.conversation, replaced.plan, known)):
        return lineage
    revision = lineage.head.revision + 1 if lineage.head else 0
    return Lineage(
        replaced.conversation, recorded=lineage.recorded, donor=donor, replaced=replaced.head, revision=revision
    )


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


def _call_keys(request: Request, after: int = 0) -> Iterator[bytes]:
    """Keys that no reshaping changes, for each prefix with more replies than `after`, the longest first.

    Each is made of the prefix's newest tool call, and of the number of replies since.
    """
    history, end = request.history, request.history[-1].replies
    for index in reversed(range(len(history))):
        link = history[index]
        if end <= after:
            return
        if link.message.tool_calls:
            call = _call_name(request, index)
            for replies in range(end, max(link.replies - 1, after), -1) if call else ():
                yield digest("call", request.caller.dialect, call, str(replies - link.replies))
            end = link.replies - 1


def _call_name(request: Request, index: int) -> bytes:
    """An id that may repeat counts only in its lane, and together with the tool call before. Empty with no lane."""
    links = request.history[max(index - 8, 0) : index + 1]
    *before, newest = [tool_call for link in links for tool_call in link.message.tool_calls][-2:]
    if is_unique_id(newest.call_id) and all(other.call_id != newest.call_id for other in before):
        return newest.digest
    return digest(lane, *[other.digest for other in before], newest.digest) if (lane := lane_key(request)) else b""


def _by_calls(records: Records, request: Request, recorded: int) -> Latest | None:
    """The longest prefix that was recorded in another shape, if it is longer than so many replies."""
    keys = list(_call_keys(request, recorded))
    heads = records.heads(keys) if keys else {}
    return next((Latest(head.conversation, head.history, head.plan) for key in keys if (head := heads.get(key))), None)


def _compacted(records: Records, request: Request, known: Plan) -> Latest | None:
    """The history that was summed up, for a new one that has nothing else of it."""
    summary, lane = summaries.summary_in(request.history), lane_key(request)
    latest, asked = (records.latest(lane), records.latest(_summaries_lane(lane))) if lane else (None, None)
    if not (latest and asked and summary):
        return latest or asked or _first(records, summaries.lanes_in(summary, summaries.ANYONES))
    plan = load_plan(records, latest.conversation, latest.plan, known)
    return latest if plan and asked.head in plan.earlier else asked  # that summary may have been used already


def _goes_on_from(records: Records, request: Request, lineage: Lineage, named: Latest) -> bool:
    """Whether a history follows the newest summary with its text, and its plan doesn't know that yet.

    Two summaries may be the same, so a history that is under way does only if its opening has been recorded anew.
    """
    if named.head in lineage.plan.earlier:
        return False
    if not lineage.conversation or not request.history[-1].replies:
        return True
    opening = next((link for link in reversed(request.history) if not link.replies), request.history[0])
    key = head_keys(request, opening)[0]
    head = records.heads([key]).get(key)
    plan = load_plan(records, head.conversation, head.plan, lineage.plan) if head else None
    return plan is not None and named.head in plan.earlier


def _first(records: Records, lanes: Iterable[bytes]) -> Latest | None:
    return next(filter(None, map(records.latest, lanes)), None)


def _summaries_lane(lane: bytes) -> bytes:
    return digest("summaries", lane)
