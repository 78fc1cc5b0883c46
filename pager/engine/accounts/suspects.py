"""What in a request an upstream could refuse. Each such *risk* is a quirk, with a gentler form of its edit."""

from pager.core import traits
from pager.engine.accounts.step import Step
from pager.engine.plan.decisions import Decisions
from pager.engine.plan.edits import Edit
from pager.engine.plan.plan import Change
from pager.engine.plan.thinking import might_be_unbound
from pager.engine.state.upstreams import Quirk


def risks(step: Step) -> list[Quirk]:
    """Those of the plan's untried changes, and of our markers. The likeliest to be refused are first."""
    changes = step.untried
    accepted = step.record.plan.after(b"")[len(changes) :]
    may_keep_thinking = might_be_unbound(step.model)
    taken = {
        Quirk.REFUSES_DEFERRED: any(map(_defers, changes)) and not any(map(_defers, accepted)),
        Quirk.REFUSES_OUR_CALLS: any(map(_has_our_calls, changes)),
        Quirk.WANTS_THINKING: may_keep_thinking and step.has_thought and any(change.thinking for change in changes),
        Quirk.REFUSES_LIFETIME: Edit.LIFETIME in step.edits,
        Quirk.REFUSES_MARKER: Edit.MARKER in step.edits,
    }
    return [quirk for quirk, is_taken in taken.items() if is_taken]


def named_in(error: str, step: Step) -> tuple[Quirk, ...]:
    """The edits in force that an error seems to be about. That says what to suspect first, and no more."""
    plan = step.record.plan
    if traits.DEFERRAL_REJECTED.search(error) and (_defers(plan) or plan.listed):
        return (Quirk.REFUSES_DEFERRED,)
    if traits.LIFETIME_REJECTED.search(error) and Edit.LIFETIME in step.edits:
        return (Quirk.REFUSES_LIFETIME,)
    if traits.THINKING_WANTED.search(error):
        return tuple([risk for risk in risks(step) if risk in (Quirk.REFUSES_OUR_CALLS, Quirk.WANTS_THINKING)])
    return ()


def _defers(decisions: Decisions) -> bool:
    return bool(decisions.loading or decisions.listed or (decisions.deferral and decisions.deferral.stubs is None))


def _has_our_calls(change: Change) -> bool:
    """Ledgers, notices and the loading of the recall tool are tool calls that no model made."""
    is_loading = change.loading is not None and change.loading.before > 0
    return is_loading or bool(change.notices) or any(out.run for out in change.out.values())
