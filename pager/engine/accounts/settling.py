"""What a response teaches us: that a plan was accepted or rejected, what the cache now has, and what was saved."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from pager.core.cache import Usage
from pager.core.history import Purpose
from pager.core.tool_names import OUR_TOOLS
from pager.dialects.base import Dialect, Reply
from pager.engine.accounts.evidence import SCALES, Finding, examine
from pager.engine.accounts.rejections import REJECTIONS, Rejection
from pager.engine.accounts.savings import compare
from pager.engine.accounts.step import Outcome, Step
from pager.engine.accounts.verdicts import Verdict, verdict
from pager.engine.state.breaker import Bill, Breaker
from pager.engine.state.forecast import Forecast, remembered
from pager.engine.state.records import Conversation, Records
from pager.engine.state.upstreams import Quirk, Sign, Upstream


class _Lesson(NamedTuple):
    """The records as one response leaves them."""

    conversation: Conversation
    upstream: Upstream
    quirks: tuple[Quirk, ...]  # those that it has proved


def settle(dialect: Dialect, records: Records, step: Step, status: int, reply: Reply) -> Outcome:
    """Note all that a response teaches, and return what it meant for us."""
    if step.request.caller.purpose is Purpose.COUNT:
        return Outcome()
    # Other requests may have been settled since this one left.
    head, known = step.record.head, records.known(step.conversation.id, step.upstream.key)
    conversation, upstream = known.conversation or step.conversation, known.upstream or step.upstream
    if status in REJECTIONS:
        return Rejection(dialect, records, step, conversation).answer(reply.error)
    usage = reply.usage if reply.usage and reply.usage.context else None
    if status != 200 and not usage:
        return Outcome()
    if head.fallback != head.plan:
        records.note(dataclasses.replace(step.record, head=replace(head, fallback=head.plan), lane=b""))
    found = verdict(step, conversation, upstream)
    if usage:
        lesson, outcome = _settle_usage(step, found, usage, reply)
    else:  # a stream may report usage only if it is asked to
        lesson = _learn(step, found.conversation, found.upstream, found.signs)
        lesson, outcome = _with_caches(lesson, step, _is_round_trip(reply)), Outcome()
    records.note(lesson.upstream)
    records.note(lesson.conversation)
    breaker = lesson.conversation.breaker
    tripped = breaker.reason if breaker.trips > conversation.breaker.trips else ""
    window = step.model.window if found.upstream.windows != upstream.windows else 0
    return replace(outcome, learnt=lesson.quirks, failure=found.failure, tripped=tripped, window=window)


def _settle_usage(step: Step, found: Verdict, usage: Usage, reply: Reply) -> tuple[_Lesson, Outcome]:
    conversation = found.conversation
    finding = None if reply.looped else examine(step, usage, reply.miss_reason)
    lesson = _learn(step, conversation, found.upstream, found.signs | (finding.signs if finding else {}))
    outcome = compare(step, usage, finding, is_round_trip=_is_round_trip(reply))
    breaker = _account(conversation.breaker, step, usage, outcome, finding)
    if finding and finding.forecasts is not step.believed:
        step = dataclasses.replace(step, forecasts={None: finding.forecasts})
    lesson = _with_caches(lesson, step, outcome.is_round_trip)
    scale = usage.context / max(step.view_tokens, 1)
    settled = replace(
        lesson.conversation,
        breaker=breaker,
        pauses=conversation.pauses.after(step.time - conversation.used, is_mid_thought=step.is_mid_thought),
        scale=scale if SCALES[0] <= scale <= SCALES[1] and not reply.looped else conversation.scale,
        sizes=_sizes(lesson.conversation, step, usage, finding),
    )
    return lesson._replace(conversation=settled), outcome


def _is_round_trip(reply: Reply) -> bool:
    return bool(reply.tools) and all(tool.startswith(OUR_TOOLS) for tool in reply.tools)


def _learn(step: Step, conversation: Conversation, before: Upstream, signs: Mapping[Quirk, Sign]) -> _Lesson:
    """From now on, the conversation tells its user of what the signs prove."""
    after = before.after(signs, step.time)
    proved = tuple(sorted(after.quirks(step.time) - before.quirks(step.time)))
    if proved:
        conversation = replace(conversation, learnt=tuple(sorted({*conversation.learnt, *proved})))
    return _Lesson(conversation, after, proved)


def _with_caches(lesson: _Lesson, step: Step, is_round_trip: bool) -> _Lesson:
    """With the entries that the request has written or renewed. Those of its preamble are for all to use."""
    now, view, conversation, upstream = step.time, step.forecast, lesson.conversation, lesson.upstream
    upstream = replace(upstream, preambles=remembered(upstream.preambles, view.preamble_entries, now))
    conversation = replace(
        conversation,
        used=now,
        cache=remembered(conversation.cache, view.entries, now),
        edits=step.edits,
        ttl=view.ttl,
        settings=step.request.settings,
    )
    # Without us there would have been no round trip, and the next call would have paid for these writes.
    if (baseline := step.forecast_without) and not is_round_trip:
        preambles = remembered(upstream.preambles_without, baseline.preamble_entries, now)
        upstream = replace(upstream, preambles_without=preambles)
        conversation = replace(
            conversation,
            baseline_cache=remembered(conversation.baseline_cache, baseline.entries, now),
            compaction=step.compaction or conversation.compaction,
        )
    return _Lesson(conversation, upstream, lesson.quirks)


def _sizes(conversation: Conversation, step: Step, usage: Usage, finding: Finding | None) -> dict[int, int]:
    """An entry's size is exact once the API has reported reading it, or writing up to it."""
    sizes, view = conversation.sizes.copy(), step.forecast
    if finding and view.hit and usage.read == finding.expected:
        sizes[view.hit] = usage.read
    if finding:
        sizes[view.end] = _cached_tokens(step, view, usage)
    return {key: size for key, size in sizes.items() if size and key in (conversation.cache or ())}


def _cached_tokens(step: Step, view: Forecast, usage: Usage) -> int:
    """After this call. An automatic cache may not report its writes."""
    if step.request.caching != "marked":
        return usage.context
    # Where less was written than the markers asked for, the shortfall must show at the next call.
    is_whole = view.usage.uncached > 0 or usage.uncached < step.model.cache_minimum
    return usage.read + usage.written if is_whole else usage.context


def _account(breaker: Breaker, step: Step, usage: Usage, outcome: Outcome, finding: Finding | None) -> Breaker:
    """Only from the first edit on is there anything to pause."""
    if not step.edits or not step.forecast_without or step.off:
        return breaker
    cost = step.model.cost(usage)
    out = round((step.forecast_without.usage.context - step.view_tokens) * step.conversation.scale)
    insured = round(max(step.forecast.lasting - step.forecast_without.lasting, 0) * step.conversation.scale)
    bill = Bill(
        cost=cost,
        cost_without=cost + outcome.saved,
        rent_saved=step.model.cost(Usage(read=out)),
        missed=bool(finding and finding.is_gross_miss) and step.request.is_main,
        insured=step.model.cost(Usage(write_5m=insured)),
    )
    return breaker.after(bill, step.time)
