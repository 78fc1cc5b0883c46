"""What to do when the API rejects a view. No wording can tell whose fault that is, so the client's retry is a trial.

1. If the error points to something, the retry differs in just that: it fits a smaller window, leaves out thinking that
   is bound to another view, or does without deferred tools or our lifetimes.
2. Otherwise, or if that is rejected too, the retry is the last accepted view under the client's own markers.
3. If that is rejected too, the fault was not ours. The client gets the error, and our edits are put back.

Only an accepted retry teaches us anything: see verdicts.py. A rejected request is not billed.
"""

import dataclasses

from msgspec.structs import replace

from pager.core import traits
from pager.dialects.base import Dialect
from pager.engine.accounts.step import Outcome, Step
from pager.engine.accounts.suspects import named_in, risks
from pager.engine.accounts.windows import Overflow, overflow_in
from pager.engine.plan.decisions import Decisions
from pager.engine.plan.parts import Answer
from pager.engine.plan.plan import Change, Plan
from pager.engine.plan.thinking import Thinking
from pager.engine.plan.wording import FIND_TOOLS, RECALL
from pager.engine.state.lineage import load_plan
from pager.engine.state.records import Conversation, Head, Records, Unwritable
from pager.engine.state.trial import Trial, what_is_asked
from pager.engine.state.upstreams import Quirk

REJECTIONS = (400, 413, 422)  # gateways use the last for a field that they don't know
_AT_ONCE = frozenset([Quirk.REFUSES_DEFERRED, Quirk.REFUSES_LIFETIME])  # the retry itself can take their gentler form
_THINKING_FAILED = "the API's thinking check failed, so the model's earlier thinking is left out from here on"
_RECALL_AGAIN = (
    "The API rejected the request that brought this back. It is intact: recall it again. "
    "If that fails too, recall a part with offset and limit, or get it afresh."
)
_SEARCH_AGAIN = (
    "The API rejected the request that answered this search. The search works: ask again. "
    "If that fails too, ask for one tool by its name."
)


class Rejection:
    """Answers one rejection: it notes what the client's retry should get instead."""

    def __init__(self, dialect: Dialect, records: Records, step: Step, conversation: Conversation) -> None:
        self._dialect, self._records, self._step, self._conversation = dialect, records, step, conversation
        newest = step.request.history[-1]
        self._trial = step.trial or Trial(newest.head, newest.replies, step.record.plan.id, what_is_asked(step.request))

    def answer(self, error: str) -> Outcome:
        """Whether the client should retry, and what the user must be told."""
        trial = self._next_trial(error)
        if trial or self._step.trial:
            self._records.note(replace(self._conversation, trial=trial))
        is_thinking = bool(traits.THINKING_REJECTED.search(error))
        return Outcome(retry=trial is not None, failure=_THINKING_FAILED if is_thinking else "")

    def _next_trial(self, error: str) -> Trial | None:
        step, trial = self._step, self._trial
        if traits.THINKING_REJECTED.search(error):
            return self._without_bound_thinking()
        if overflow := overflow_in(error, step):
            return self._smaller(overflow)
        if trial.is_last:
            self._put_back()
            return None
        named = () if trial.suspects else named_in(error, step)
        if named and _AT_ONCE.issuperset(named):
            return replace(trial, suspects=named, named=named)
        return None if traits.TOO_LONG.search(error) else self._as_last_accepted(named)

    def _without_bound_thinking(self) -> Trial | None:
        step, trial = self._step, self._trial
        if trial.drops_thinking or not step.has_thought or not (step.may_edit or step.record.plan.id):
            return None
        # We kept the thinking because a deferred tool is no edit. Where that fails, the upstream ignores deferral.
        if step.declares_deferred and not any(change.thinking or change.earlier for change in step.untried):
            self._take_back()
            return replace(trial, suspects=(Quirk.BILLS_DEFERRED,), named=(Quirk.BILLS_DEFERRED,))
        return replace(trial, drops_thinking=True)

    def _smaller(self, overflow: Overflow) -> Trial | None:
        """Never the last accepted view, which is larger. Only an answer of ours is taken back, to be cut to fit."""
        step, trial = self._step, self._trial
        if trial.window and step.view_tokens >= trial.size:
            return None
        has_answers = any(change.answers for change in step.untried)
        if not (step.can_shrink or has_answers):
            return None
        if has_answers:
            self._take_back(with_notices=False)
        self._conversation = replace(self._conversation, scale=overflow.size / max(step.view_tokens, 1))
        return replace(trial, window=overflow.window, size=step.view_tokens)

    def _as_last_accepted(self, named: tuple[Quirk, ...]) -> Trial | None:
        """None if nothing of ours is left to take back. What a limit forces is done again, in its gentlest form."""
        suspects = tuple(risks(self._step))
        if not (self._take_back() or suspects):
            return None
        return replace(self._trial, suspects=suspects, named=named, is_last=True)

    def _take_back(self, *, with_notices: bool = True) -> bool:
        """Record the last accepted plan for this history. Returns whether that is another than the rejected one."""
        head = self._head()
        if head.plan == head.fallback or not (accepted := self._plan(head.fallback)):
            return False
        if with_notices:
            accepted = _with_notices(self._dialect, self._step, accepted)
        self._record(accepted, fallback=accepted.id)
        return True

    def _put_back(self) -> None:
        """So that the history gets its answers and edits when the real cause has passed."""
        head, trial = self._head(), self._trial
        if head.history == trial.head and head.plan != trial.plan and (plan := self._plan(trial.plan)):
            self._record(plan, head.fallback)

    def _head(self) -> Head:
        record = self._step.record
        return self._records.heads(record.keys[:1]).get(record.keys[0], record.head)

    def _plan(self, plan_id: bytes) -> Plan | None:
        return load_plan(self._records, self._conversation.id, plan_id, self._step.record.plan)

    def _record(self, plan: Plan, fallback: bytes) -> None:
        head = self._head()
        head = replace(head, plan=plan.id, fallback=fallback, revision=head.revision + 1)
        record = dataclasses.replace(self._step.record, head=head, plan=plan)
        try:
            self._records.commit(record)
        except Unwritable:
            self._records.note(record)


def _with_notices(dialect: Dialect, step: Step, accepted: Plan) -> Plan:
    """The accepted plan, with a notice in place of each answer that is taken back, since it may be the cause.

    Left with the client's "no such tool" or "file unchanged", the model would give up on the page or the tool.
    """
    notices, by_key = {RECALL: _RECALL_AGAIN, FIND_TOOLS: _SEARCH_AGAIN}, {}
    for link in step.request.history:
        for block in link.message.blocks:
            if block.tool in notices or (block.call_id and traits.UNCHANGED.match(block.text)):
                by_key[link.replies, block.call_id] = notices.get(block.tool, _RECALL_AGAIN)
    for change in reversed(step.record.plan.since(accepted) or ()):
        answers = {
            key: Answer((bytes(dialect.text(by_key[key]).wire),), was.length, was.check)
            for key, was in change.answers.items()
            if key in by_key and key not in accepted.answers
        }
        if answers:
            spoilt = Thinking(step.model, step.request.history[-1].replies).left_out(Decisions(answers=answers))
            accepted = accepted.then(
                Change.of(Decisions(answers=answers, thinking=spoilt), change.anchor, change.start)
            )
    return accepted
