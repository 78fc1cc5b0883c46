"""Filling in a request's event, as each thing about it becomes known."""

from collections.abc import Sequence

from pager.cache import Usage
from pager.engine.step import Outcome, Step
from pager.events import Event
from pager.models import Model

_OUTGROWING = (
    "this conversation's history is near or past the model's window: "
    "before you resume it without ctxpager, run /compact in it with ctxpager"
)
_OFF = "paging is switched off; `ctxpager on` starts it again"
_PAUSED = "the circuit breaker has paused this conversation's collections for a while, because {}"


def tell_step(event: Event, step: Step, *, in_shadow: bool) -> None:
    request = step.request
    event.conversation, event.call = step.record.head.conversation, request.history[-1].replies + 1
    event.head, event.plan = request.history[-1].head.hex(), step.record.plan.id.hex()
    event.collection, event.pages_out, event.faults = step.collection, step.pages_out, step.faults
    event.main = request.is_main and not request.caller.agent
    event.failures += step.failures
    if step.is_outgrowing and not request.caller.agent and not in_shadow:
        event.warnings.append(_OUTGROWING)
    if step.off:
        event.paused = "user"
        event.warnings.append(_OFF)
    elif step.conversation.breaker.is_open(event.time):
        event.paused = "breaker"
        event.warnings.append(_PAUSED.format(step.conversation.breaker.reason))


def tell_usage(event: Event, usage: Usage | None, model: Model) -> None:
    """Until an outcome says otherwise, the call would have been the same without us."""
    if usage:
        event.usage, event.assumed_prices = usage, model.assumed
        event.cost = event.cost_without = model.cost(usage)
        event.context_without = usage.context


def tell_outcome(event: Event, step: Step, outcome: Outcome, failures: Sequence[str]) -> None:
    event.cost_without, event.context_without = outcome.cost_without, outcome.context_without
    event.collection_price, event.tokens_out = step.collection_effect(event.usage)
    event.failures = list(dict.fromkeys(filter(None, [*event.failures, outcome.failure, *failures])))
    event.tripped = bool(outcome.tripped)
    if event.tripped:
        event.warnings.append(_PAUSED.format(outcome.tripped))
