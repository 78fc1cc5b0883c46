"""Finding a request's plan.

Every request records the head of its history with its plan, and inherits the plan of its longest recorded prefix. So
retries, forks, rewinds, subagents and resumes need no special case. Two things do:

- Until its first tool call, whose id is unique, a history could be anyone's. It is recorded under its session, and
  under its tools for a fork, which comes with a new session and one more reply.
- A client that reshapes or compacts its history breaks the chain. The plan of the history that it replaced is then the
  donor, from which folds and answers carry over. A reshaped history is known by its tool calls. A compacted one is
  known by the text of its summary, or else as the one for which this session and agent last asked for a summary, or
  else as their latest.
"""

import heapq
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from pager.core import traits
from pager.core.history import Kind, Link, Purpose, Request, digest, is_unique_id
from pager.engine.plan.plan import NO_PLAN, Change, Plan
from pager.engine.state.records import Changes, Head, Latest, Records

_NEAREST = 4  # keys in the first lookup, among which is the last request of a conversation that is going on
_TELLING_LINE = 120  # characters: no other summary has so long a line of this one's
_LINES_TRIED = 16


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


def lane_of_summary(summary: str) -> bytes:
    """The lane in which a history is found by the text of its summary. Empty if that has no telling line.

    Clients drop what the model wrote before the summary proper, so the line is taken from the second half.
    """
    lines = summary.split("\n")
    longest = max(lines[len(lines) // 2 :], key=len).strip()
    return digest("summary", longest) if len(longest) >= _TELLING_LINE else b""


def find_lineage(records: Records, request: Request, known: Plan) -> Lineage:
    """What a request goes on from. `known` is any plan at hand, which saves reading its changes again."""
    last = request.history[-1]
    lineage = _by_chain(records, request, known)
    # One reply past the recorded prefix is a conversation going on, or a fork of it.
    if lineage.conversation and last.replies - lineage.recorded <= 1:
        return lineage
    replaced = _by_calls(records, request, lineage.recorded)
    if not replaced and not lineage.conversation and request.is_main:
        replaced = _compacted(records, request, known)
    if not replaced or not (donor := load_plan(records, replaced.conversation, replaced.plan, known)):
        return lineage
    return Lineage(replaced.conversation, recorded=lineage.recorded, donor=donor, replaced=replaced.head)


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
    newest = request.history[index].message.tool_calls[-1]
    if is_unique_id(newest.call_id):
        return newest.digest
    links = request.history[max(index - 8, 0) : index + 1]
    tool_calls = [tool_call.digest for link in links for tool_call in link.message.tool_calls]
    return digest(lane, *tool_calls[-2:]) if (lane := lane_key(request)) else b""


def _by_calls(records: Records, request: Request, recorded: int) -> Latest | None:
    """The longest prefix that was recorded in another shape, if it is longer than so many replies."""
    keys = list(_call_keys(request, recorded))
    heads = records.heads(keys) if keys else {}
    return next((Latest(head.conversation, head.history, head.plan) for key in keys if (head := heads.get(key))), None)


def _compacted(records: Records, request: Request, known: Plan) -> Latest | None:
    """The history that was summed up, for a new one that has nothing else of it."""
    texts = [block.text for link in request.history[:3] for block in link.message.blocks if block.kind is Kind.TEXT]
    summaries = list(filter(traits.SUMMARY.search, texts))
    lines = [line.strip() for summary in summaries for line in summary.split("\n") if len(line) >= _TELLING_LINE]
    for line in heapq.nlargest(_LINES_TRIED, lines, key=len):
        if named := records.latest(digest("summary", line)):
            return named
    if not (lane := lane_key(request)):
        return None
    latest, asked = records.latest(lane), records.latest(_summaries_lane(lane))
    if not (latest and asked and summaries):
        return latest or asked
    plan = load_plan(records, latest.conversation, latest.plan, known)
    return latest if plan and asked.head in plan.earlier else asked  # that summary may have been used already


def _summaries_lane(lane: bytes) -> bytes:
    return digest("summaries", lane)
