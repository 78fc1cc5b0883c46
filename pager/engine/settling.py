"""What a response teaches us: that a plan was accepted or rejected, and what the cache now holds."""

import dataclasses
from itertools import takewhile

from msgspec.structs import replace

from pager import traits
from pager.cache import Usage
from pager.dialects.base import Dialect, Reply
from pager.engine import savings
from pager.engine.answers import withdraw_answers
from pager.engine.breaker import Bill, Breaker
from pager.engine.lineage import load_plan
from pager.engine.records import Conversation, Head, Records, Unwritable
from pager.engine.step import Outcome, Step
from pager.engine.wording import OUR_TOOLS
from pager.history import Purpose

MAX_STRIKES = 3
REJECTIONS = (400, 422)  # gateways use the second for a field that they don't know
_HIT = 0.75  # for the breaker, a read of this share of what was expected is no miss
_SCALES = (0.5, 4.0)  # a report outside these bounds is not about this prompt alone


def settle(dialect: Dialect, records: Records, step: Step, status: int, reply: Reply) -> Outcome:
    if step.request.caller.purpose is Purpose.COUNT:
        return Outcome()
    head = step.record.head
    conversation = records.conversation(head.conversation) or step.conversation
    if status in REJECTIONS and _is_about_deferral(step, reply.error):
        records.note(replace(conversation, refuses_deferral=True))
        return Outcome(retry=True, failure="the API rejected a request with deferred tools, so stubs are used instead")
    if status in REJECTIONS:
        return _step_back(dialect, records, step, conversation, reply.error)
    if status == 200 and head.fallback != head.plan:
        records.note(dataclasses.replace(step.record, head=replace(head, fallback=head.plan), lane=b""))
    if not (usage := reply.usage) or not usage.context:
        if status == 200 and step.request.caching != "marked":  # a stream reports usage only if it is asked to
            cache = savings.remembered(conversation.cache, step.forecast.entries, step.time)
            records.note(replace(conversation, used=step.time, cache=cache))
        return Outcome()
    # Without us there would have been no such call, and the next one would have paid for its writes.
    round_trip = bool(reply.tools) and all(tool.startswith(OUR_TOOLS) for tool in reply.tools)
    written_without = step.forecast_without.entries if step.forecast_without and not round_trip else {}
    missed = savings.missed_tokens(usage, step.forecast, step.model)
    scale = usage.context / max(step.forecast.usage.context, 1)
    outcome = Outcome() if round_trip else _compare(step, usage)
    breaker = _account(conversation.breaker, step, usage, outcome, missed=bool(missed))
    records.note(
        replace(
            conversation,
            used=step.time,
            breaker=breaker,
            pauses=conversation.pauses.after(step.time - conversation.used, missed=bool(missed)),
            scale=scale if _SCALES[0] <= scale <= _SCALES[1] and not reply.looped else conversation.scale,
            cache=savings.remembered(conversation.cache, step.forecast.entries, step.time),
            cache_without=savings.remembered(conversation.cache_without, written_without, step.time),
        )
    )
    return dataclasses.replace(outcome, tripped=breaker.reason * (breaker.trips > conversation.breaker.trips))


def _account(breaker: Breaker, step: Step, usage: Usage, outcome: Outcome, *, missed: bool) -> Breaker:
    """Only from the first collection on is there anything to pause."""
    if not step.record.plan.out or not step.forecast_without or step.off:
        return breaker
    # By the scale before this call, so that a new result whose size we misjudged does not pass for a miss.
    scale, model = step.conversation.scale, step.model
    out = round((step.forecast_without.usage.context - step.forecast.usage.context) * scale)
    bill = Bill(
        cost=model.cost(usage),
        cost_without=outcome.cost_without,
        rent_saved=model.cost(Usage(read=out)),
        missed=missed and step.request.is_main and usage.read < _HIT * step.forecast.usage.read * scale,
    )
    return breaker.after(bill, step.time)


def _compare(step: Step, usage: Usage) -> Outcome:
    if not step.forecast_without:
        return Outcome()
    edited = bool(step.record.plan.out or step.record.plan.answers or step.record.plan.deferral)
    cost, context = savings.without_us(usage, step.forecast, step.forecast_without, step.model, edited=edited)
    unpaged = savings.unpaged_usage(usage, step.forecast, step.forecast_without, edited=edited)
    return Outcome(unpaged=unpaged, cost_without=cost, context_without=context)


def _is_about_deferral(step: Step, error: str) -> bool:
    """Either the error says so, or it has no other known cause and deferral is new in this request."""
    plan = step.record.plan
    if not plan.deferral or plan.deferral.stubs is not None or step.conversation.refuses_deferral:
        return False
    if traits.DEFERRAL_REJECTED.search(error):
        return True
    if step.lengthened or traits.THINKING_REJECTED.search(error) or traits.NOT_OURS.search(error):
        return False
    untried = takewhile(lambda name: name != step.record.head.fallback, reversed(plan.changes))
    return any(plan.changes[name].deferral or plan.changes[name].definitions for name in untried)


def _step_back(dialect: Dialect, records: Records, step: Step, conversation: Conversation, error: str) -> Outcome:
    if traits.THINKING_REJECTED.search(error):
        return Outcome(failure="the API's thinking check failed, so the agent dropped its earlier thinking")
    if step.lengthened and not traits.NOT_OURS.search(error):
        records.note(replace(conversation, pauses=replace(conversation.pauses, insurable=False)))
        return Outcome(
            retry=True, failure="the API rejected a request with hour-long caching, so that was switched off"
        )
    head = records.head(step.record.keys[0]) or step.record.head
    # A frozen conversation still gets recall answers, and one of those must not end it.
    hopeless = conversation.strikes >= MAX_STRIKES and head.revision
    if head.plan == head.fallback or traits.NOT_OURS.search(error) or hopeless:
        return Outcome()
    if not (accepted := load_plan(records, head.conversation, head.fallback, step.record.plan)):
        return Outcome()
    strikes = conversation.strikes + 1
    records.note(replace(conversation, strikes=strikes))
    accepted = withdraw_answers(dialect, step.request.history, step.record.plan, accepted)
    back = Head(head.conversation, accepted.id, accepted.id, head.revision + 1)
    record = dataclasses.replace(step.record, head=back, plan=accepted)
    try:
        records.commit(record)
    except Unwritable:
        records.note(record)
    frozen = ", and nothing more of this conversation is paged out" * (strikes == MAX_STRIKES)
    return Outcome(retry=True, failure=f"the API rejected a new view, so the last accepted one is used{frozen}")
