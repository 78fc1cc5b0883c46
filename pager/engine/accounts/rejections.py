"""What to do when the API rejects a view: try a gentler form of the edit, or go back to the last accepted plan."""

import dataclasses

from msgspec.structs import replace

from pager.core import traits
from pager.dialects.base import Dialect
from pager.engine.accounts.step import Outcome, Step
from pager.engine.plan.decisions import Decisions
from pager.engine.plan.edits import Edit
from pager.engine.plan.parts import Answer
from pager.engine.plan.plan import Change, Plan
from pager.engine.plan.thinking import Thinking
from pager.engine.plan.wording import FIND_TOOLS, RECALL
from pager.engine.state.lineage import load_plan
from pager.engine.state.records import Conversation, Head, Records, Unwritable
from pager.engine.state.upstreams import Quirk, Sign

REJECTIONS = (400, 422)  # gateways use the second for a field that they don't know
_RECALL_AGAIN = (
    "The API rejected the request that brought this back. It is intact: recall it again. "
    "If that fails too, recall a part with offset and limit, or get it afresh."
)
_SEARCH_AGAIN = (
    "The API rejected the request that answered this search. The search works: ask again. "
    "If that fails too, ask for one tool by its name."
)


def after_rejection(dialect: Dialect, records: Records, step: Step, conversation: Conversation, error: str) -> Outcome:
    """Answer a rejection: note what the client's retry should get instead, and say whether it should retry."""
    if traits.THINKING_REJECTED.search(error):
        if _has_spoilt_thinking(step):
            return _revert(dialect, records, step, conversation)
        return Outcome(failure="the API's thinking check failed, so the agent dropped its earlier thinking")
    if _is_about_deferral(step, error):
        records.note(_suspecting(conversation, Quirk.REFUSES_DEFERRED, step))
        plan = step.record.plan
        instead = "the agent's own are used" if plan.listed else "the recall tool is declared plainly"
        if plan.deferral:
            instead = "stubs are used"
        return Outcome(retry=True, failure=f"the API rejected a request with deferred tools, so {instead} instead")
    if traits.NOT_OURS.search(error):
        return Outcome()
    if _is_about_lifetimes(step, error):
        records.note(_suspecting(conversation, Quirk.REFUSES_LIFETIME, step))
        return Outcome(
            retry=True, failure="the API rejected a request with our cache lifetimes, so the agent's are used"
        )
    return _revert(dialect, records, step, conversation)


def signs_of_rejection(step: Step, error: str) -> dict[Quirk, Sign]:
    """What a rejection says of the upstream.

    A request that first declares the recall tool, deferred, may have been rejected for that.
    """
    if traits.THINKING_REJECTED.search(error):
        return {Quirk.BILLS_DEFERRED: Sign.PROOF} if _has_spoilt_thinking(step) else {}
    if not step.declares_deferred or traits.NOT_OURS.search(error):
        return {}
    return {Quirk.REFUSES_DEFERRED: Sign.PROOF if traits.DEFERRAL_REJECTED.search(error) else Sign.FOR}


def signs_of_acceptance(step: Step) -> dict[Quirk, Sign]:
    """What an accepted request says of the upstream.

    A suspicion is proved when the very history that was rejected is accepted without the edit.
    """
    head = step.request.history[-1].head
    suspected = step.conversation.suspected
    signs = {Quirk(name): Sign.PROOF for name in suspected if name in Quirk and suspected[name] == head}
    return signs | {Quirk.REFUSES_DEFERRED: Sign.AGAINST} if step.declares_deferred else signs


def _has_spoilt_thinking(step: Step) -> bool:
    """We kept the thinking because a deferred tool is no edit. Where that fails, the upstream ignores deferral."""
    return step.declares_deferred and not any(change.thinking or change.earlier for change in step.untried)


def _suspecting(conversation: Conversation, quirk: Quirk, step: Step) -> Conversation:
    return replace(conversation, suspected=conversation.suspected | {quirk: step.request.history[-1].head})


def _is_about_lifetimes(step: Step, error: str) -> bool:
    """Either the error says so, or they are the only thing that the upstream could refuse."""
    if traits.LIFETIME_REJECTED.search(error):
        return Edit.LIFETIME in step.edits and Quirk.REFUSES_LIFETIME not in step.quirks
    return step.risks_lifetimes and not step.untried


def _is_about_deferral(step: Step, error: str) -> bool:
    """Either the error says so, or it has no other known cause and deferred tools are new in this request.

    A collection that defers only the recall tool is taken back instead, and the next is priced anew.
    """
    plan = step.record.plan
    hides_tools = bool(plan.listed) or (plan.deferral is not None and plan.deferral.stubs is None)
    hides_recall = plan.loading is not None and not (step.declares_deferred and step.collection)
    if not (hides_tools or hides_recall) or Quirk.REFUSES_DEFERRED in step.conversation.suspected:
        return False
    if traits.DEFERRAL_REJECTED.search(error):
        return True
    if not hides_tools or _is_about_lifetimes(step, error) or traits.NOT_OURS.search(error):
        return False
    return any(change.deferral or change.listing or change.definitions for change in step.untried)


def _revert(dialect: Dialect, records: Records, step: Step, conversation: Conversation) -> Outcome:
    head = records.heads(step.record.keys).get(step.record.keys[0], step.record.head)
    # A frozen conversation still gets recall answers, and one of those must not end it.
    hopeless = conversation.has_struck_out and head.revision
    if head.plan == head.fallback or hopeless:
        return Outcome()
    if not (accepted := load_plan(records, head.conversation, head.fallback, step.record.plan)):
        return Outcome()
    struck = replace(conversation, strikes=conversation.strikes + 1)
    records.note(struck)
    accepted = _with_notices(dialect, step, accepted)
    back = Head(head.conversation, accepted.id, accepted.id, head.revision + 1)
    record = dataclasses.replace(step.record, head=back, plan=accepted)
    try:
        records.commit(record)
    except Unwritable:
        records.note(record)
    is_last = struck.has_struck_out and not conversation.has_struck_out
    frozen = ", and nothing more of this conversation is paged out" if is_last else ""
    return Outcome(retry=True, failure=f"the API rejected a new view, so the last accepted one is used{frozen}")


def _with_notices(dialect: Dialect, step: Step, accepted: Plan) -> Plan:
    """The accepted plan, with a notice in place of each answer that is taken back, since it may be the cause.

    Left with the client's "no such tool" or "file unchanged", the model would give up on the page or the tool.
    """
    messages = [link.message for link in step.request.history]
    notices = {RECALL: _RECALL_AGAIN, FIND_TOOLS: _SEARCH_AGAIN}
    by_id = {each.call_id: notices[each.tool] for m in messages for each in m.tool_calls if each.tool in notices}
    by_id |= {each.call_id: _RECALL_AGAIN for m in messages for each in m.results if traits.UNCHANGED.match(each.text)}
    for change in reversed(step.record.plan.since(accepted) or ()):
        answers = {
            key: Answer((bytes(dialect.text(by_id[key[1]]).wire),), was.length, was.check)
            for key, was in change.answers.items()
            if key[1] in by_id and key not in accepted.answers
        }
        if answers:
            spoilt = Thinking(step.model, step.request.history[-1].replies).left_out(Decisions(answers=answers))
            accepted = accepted.then(
                Change.of(Decisions(answers=answers, thinking=spoilt), change.anchor, change.start)
            )
    return accepted
