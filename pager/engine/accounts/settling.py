"""What a response teaches us: that a plan was accepted or rejected, what the cache now has, and what was saved."""

import dataclasses
from collections.abc import Mapping

from msgspec.structs import replace

from pager.core.cache import Usage
from pager.core.history import Purpose
from pager.dialects.base import Dialect, Reply
from pager.engine.accounts.evidence import SCALES, Finding, examine
from pager.engine.accounts.rejections import REJECTIONS, after_rejection, signs_of_acceptance, signs_of_rejection
from pager.engine.accounts.savings import compare
from pager.engine.accounts.step import Outcome, Step
from pager.engine.plan.wording import OUR_TOOLS
from pager.engine.state.breaker import Bill, Breaker
from pager.engine.state.forecast import Forecast, remembered
from pager.engine.state.records import Conversation, Records
from pager.engine.state.upstreams import Quirk, Sign


def settle(dialect: Dialect, records: Records, step: Step, status: int, reply: Reply) -> Outcome:
    """Note all that a response teaches, and return what it meant for us."""
    if step.request.caller.purpose is Purpose.COUNT:
        return Outcome()
    head = step.record.head
    conversation = records.conversation(head.conversation) or step.conversation
    if status in REJECTIONS:
        conversation, learnt = _learn(records, step, conversation, signs_of_rejection(step, reply.error))
        outcome = after_rejection(dialect, records, step, conversation, reply.error)
        return dataclasses.replace(outcome, learnt=learnt)
    if status == 200 and head.fallback != head.plan:
        records.note(dataclasses.replace(step.record, head=replace(head, fallback=head.plan), lane=b""))
    if reply.usage and reply.usage.context:
        return _settle_usage(records, step, conversation, reply.usage, reply)
    if status != 200:
        return Outcome()
    conversation, learnt = _learn(records, step, conversation, signs_of_acceptance(step))
    records.note(_with_caches(records, step, conversation, _is_round_trip(reply)))
    return Outcome(learnt=learnt)  # a stream may report usage only if it is asked to


def _settle_usage(records: Records, step: Step, conversation: Conversation, usage: Usage, reply: Reply) -> Outcome:
    finding = None if reply.looped else examine(step, usage, reply.miss_reason)
    signs = signs_of_acceptance(step) | (finding.signs if finding else {})
    conversation, learnt = _learn(records, step, conversation, signs)
    outcome = compare(step, usage, finding, is_round_trip=_is_round_trip(reply))
    breaker = _account(conversation.breaker, step, usage, outcome, finding)
    tripped = breaker.reason if breaker.trips > conversation.breaker.trips else ""
    pauses = conversation.pauses.after(step.time - conversation.used)
    if finding:
        step = dataclasses.replace(step, forecasts={None: finding.forecasts})
    conversation = _with_caches(records, step, conversation, outcome.is_round_trip)
    scale = usage.context / max(step.view_tokens, 1)
    records.note(
        replace(
            conversation,
            breaker=breaker,
            pauses=pauses,
            scale=scale if SCALES[0] <= scale <= SCALES[1] and not reply.looped else conversation.scale,
            sizes=_sizes(conversation, step, usage, finding),
        )
    )
    return dataclasses.replace(outcome, tripped=tripped, learnt=learnt)


def _is_round_trip(reply: Reply) -> bool:
    return bool(reply.tools) and all(tool.startswith(OUR_TOOLS) for tool in reply.tools)


def _learn(
    records: Records, step: Step, conversation: Conversation, signs: Mapping[Quirk, Sign]
) -> tuple[Conversation, tuple[Quirk, ...]]:
    """Note the signs. Returns the conversation, which from now on tells its user of what they prove, and that."""
    before = records.upstream(step.upstream.key) or step.upstream
    after = before.after(signs, step.time)
    if after == before:
        return conversation, ()
    records.note(after)
    learnt = tuple(sorted(after.quirks(step.time) - before.quirks(step.time)))
    if learnt:
        conversation = replace(conversation, learnt=tuple(sorted({*conversation.learnt, *learnt})))
        records.note(conversation)
    return conversation, learnt


def _with_caches(records: Records, step: Step, conversation: Conversation, is_round_trip: bool) -> Conversation:
    """With the entries that the request has written or renewed. Those of its preamble are noted for all to use."""
    now, view = step.time, step.forecast
    upstream = records.upstream(step.upstream.key) or step.upstream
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
    records.note(upstream)
    return conversation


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
    bill = Bill(
        cost=cost,
        cost_without=cost + outcome.saved,
        rent_saved=step.model.cost(Usage(read=out)),
        missed=bool(finding and finding.is_gross_miss) and step.request.is_main,
    )
    return breaker.after(bill, step.time)
