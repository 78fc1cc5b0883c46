"""What to do when the API rejects a view: try a gentler form of the edit, or go back to the last accepted plan."""

import dataclasses

from msgspec.structs import replace

from pager.core import traits
from pager.dialects.base import Dialect
from pager.engine.accounts.step import Outcome, Step
from pager.engine.passes.answer_faults import withdraw_answers
from pager.engine.state.lineage import load_plan
from pager.engine.state.records import Conversation, Head, Records, Unwritable
from pager.engine.state.upstreams import Quirk, Sign

MAX_STRIKES = 3
REJECTIONS = (400, 422)  # gateways use the second for a field that they don't know


def after_rejection(dialect: Dialect, records: Records, step: Step, conversation: Conversation, error: str) -> Outcome:
    if traits.THINKING_REJECTED.search(error):
        if _has_spoilt_thinking(step):
            return _step_back(dialect, records, step, conversation)
        return Outcome(failure="the API's thinking check failed, so the agent dropped its earlier thinking")
    if _is_about_deferral(step, error):
        records.note(_suspecting(conversation, Quirk.REFUSES_DEFERRED, step))
        instead = "stubs are used" if step.record.plan.deferral else "the recall tool is declared plainly"
        return Outcome(retry=True, failure=f"the API rejected a request with deferred tools, so {instead} instead")
    if traits.NOT_OURS.search(error):
        return Outcome()
    if step.lengthened:
        records.note(_suspecting(conversation, Quirk.REFUSES_LIFETIME, step))
        return Outcome(
            retry=True, failure="the API rejected a request with hour-long caching, so that was switched off"
        )
    return _step_back(dialect, records, step, conversation)


def signs_of_rejection(step: Step, error: str) -> dict[Quirk, Sign]:
    """A request that first declares the recall tool, deferred, may have been rejected for that."""
    if traits.THINKING_REJECTED.search(error):
        return {Quirk.BILLS_DEFERRED: Sign.PROOF} if _has_spoilt_thinking(step) else {}
    if not step.declares_deferred or traits.NOT_OURS.search(error):
        return {}
    return {Quirk.REFUSES_DEFERRED: Sign.PROOF if traits.DEFERRAL_REJECTED.search(error) else Sign.FOR}


def signs_of_acceptance(step: Step) -> dict[Quirk, Sign]:
    """A suspicion is proved when the very history that was rejected is accepted without the edit."""
    head = step.request.history[-1].head
    suspected = step.conversation.suspected
    signs = {Quirk(name): Sign.PROOF for name in suspected if name in Quirk and suspected[name] == head}
    return signs | {Quirk.REFUSES_DEFERRED: Sign.AGAINST} if step.declares_deferred else signs


def _has_spoilt_thinking(step: Step) -> bool:
    """We kept the thinking because a deferred tool is no edit. Where that fails, the upstream ignores deferral."""
    return step.declares_deferred and not any(change.thinking or change.earlier for change in step.untried)


def _suspecting(conversation: Conversation, quirk: Quirk, step: Step) -> Conversation:
    return replace(conversation, suspected=conversation.suspected | {quirk: step.request.history[-1].head})


def _is_about_deferral(step: Step, error: str) -> bool:
    """Either the error says so, or it has no other known cause and deferred tools are new in this request.

    A collection that defers only the recall tool is taken back instead, and the next is priced anew.
    """
    plan = step.record.plan
    hides_tools = plan.deferral is not None and plan.deferral.stubs is None
    hides_recall = plan.loading is not None and not (step.declares_deferred and step.collection)
    if not (hides_tools or hides_recall) or Quirk.REFUSES_DEFERRED in step.conversation.suspected:
        return False
    if traits.DEFERRAL_REJECTED.search(error):
        return True
    if not hides_tools or step.lengthened or traits.NOT_OURS.search(error):
        return False
    return any(change.deferral or change.definitions for change in step.untried)


def _step_back(dialect: Dialect, records: Records, step: Step, conversation: Conversation) -> Outcome:
    head = records.head(step.record.keys[0]) or step.record.head
    # A frozen conversation still gets recall answers, and one of those must not end it.
    hopeless = conversation.strikes >= MAX_STRIKES and head.revision
    if head.plan == head.fallback or hopeless:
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
    frozen = ", and nothing more of this conversation is paged out" if strikes == MAX_STRIKES else ""
    return Outcome(retry=True, failure=f"the API rejected a new view, so the last accepted one is used{frozen}")
