"""Filling in a request's event, as each thing about it becomes known."""

from collections.abc import Sequence
from http import HTTPStatus

from pager.core.cache import ONE_HOUR, Usage
from pager.core.events import Estimate, Event, Expiry
from pager.core.experiment import IN_CONTROL_GROUP, Work
from pager.core.model_names import in_fast_mode
from pager.core.models import Models
from pager.dialects.base import Reply
from pager.engine.accounts.effects import effects_of
from pager.engine.accounts.step import Outcome, Step
from pager.engine.state.forecast import Forecast
from pager.engine.state.upstreams import LIVES, Quirk, in_words, life_under

_OUTGROWING = (
    "this conversation's history is near or past the model's window: "
    "before you resume it without ctxpager, run /compact in it with ctxpager"
)
_WINDOW = "for {}, the upstream takes only about {:,} tokens, so views are kept under that"
_NO_FAST_PRICES = "fast mode is priced as standard: give {} a `fast_factor` in prices.toml"
_OFF = "paging is switched off; `ctxpager on` starts it again"
_PAUSED = "the circuit breaker has paused this conversation's collections for a while, because {}"


def tell_step(event: Event, step: Step, *, in_shadow: bool, in_outage: bool = False) -> None:
    """Fill in what is known before the request leaves."""
    request = step.request
    event.conversation, event.call = step.record.head.conversation, request.history[-1].replies + 1
    event.head, event.plan = request.history[-1].head.hex(), step.record.plan.id.hex()
    event.collection, event.pages_out, event.faults = step.collection, step.pages_out, step.faults
    event.edits = sorted(step.edits)
    event.main = request.is_main and not request.caller.agent
    event.failures += step.failures
    if step.conversation.is_control:
        event.untouched = IN_CONTROL_GROUP if step.is_held_out else ""
        return
    if step.is_outgrowing and not request.caller.agent and not in_shadow:
        event.warnings.append(_OUTGROWING)
    if step.off and not in_outage:
        event.paused = "user"
        event.warnings.append(_OFF)
    elif step.conversation.breaker.is_open(event.time):
        event.paused = "breaker"
        event.warnings.append(_PAUSED.format(step.conversation.breaker.reason))
    event.warnings += [in_words(quirk, request.model) for quirk in Quirk if _is_told(quirk, step)]


def tell_usage(event: Event, reply: Reply, models: Models) -> None:
    """Fill in what the API reported. Until an outcome says otherwise, the call would have been the same without us."""
    if not reply.usage:
        return
    model = models[event.model or reply.model]
    event.usage, event.assumed_prices, event.cost = reply.usage, model.assumed, model.cost(reply.usage)
    event.context_without = reply.usage.context
    for name, usage in reply.further:
        is_priced_apart = name and not (model.assumed or models[name].assumed)
        event.cost += (models[name] if is_priced_apart else model).cost(usage)
        event.further = usage + (event.further or Usage())
    event.cost_without = event.cost


def tell_outcome(event: Event, step: Step, outcome: Outcome, failures: Sequence[str]) -> None:
    """Fill in what the engine made of the response."""
    if step.conversation.draw:
        is_call = step.request.is_main and event.status == HTTPStatus.OK
        event.work = step.work + Work(calls=1) if is_call else step.work
    event.cost_without = 0.0 if outcome.is_round_trip else event.cost + outcome.saved
    event.context_without += outcome.tokens_saved
    event.effects = effects_of(step, event.usage, outcome) if event.usage else {}
    event.missed = outcome.missed
    event.warnings += [in_words(quirk, event.model) for quirk in outcome.learnt if not _is_told(quirk, step)]
    if outcome.window:
        event.warnings.append(_WINDOW.format(event.model, outcome.window))
    event.collection_price, event.tokens_out = step.collection_effect(event.usage)
    event.failures = list(dict.fromkeys(filter(None, [*event.failures, outcome.failure, *failures])))
    event.tripped = bool(outcome.tripped)
    if event.tripped:
        event.warnings.append(_PAUSED.format(outcome.tripped))


def tell_expiries(event: Event, step: Step, sent: Forecast) -> None:
    """Fill in when the cache of what was sent goes cold. Its start may have an hour, and its end five minutes."""
    usage, model, life = event.usage, step.model, life_under(step.quirks)
    if not (event.main and usage and sent.ttl) or life == LIVES[Quirk.NO_CACHE]:
        return
    if model.caching == "marked" and not (usage.read or usage.written):
        return
    lasting = round(usage.context * sent.lasting / max(sent.usage.context, 1)) if sent.ttl < ONE_HOUR else 0
    end = sent.written_as(usage.context - lasting)
    partly, wholly = end + Usage(read=lasting), end + Usage(write_1h=lasting)
    if life is not None:  # this upstream keeps all its entries for one time, whatever was asked
        bills = {round(min(life, ONE_HOUR)): wholly}
    else:
        bills = {sent.ttl: partly, ONE_HOUR: wholly} if lasting else {sent.ttl: wholly}
    event.expiries = [Expiry(after, bill.unread, round(model.cost(bill), 6)) for after, bill in bills.items()]


def tell_fast_mode(event: Event, reply: Reply, models: Models) -> None:
    """Turn the dollars of a finished event into those of fast mode. It scales all prices alike, so no plan differs."""
    name = event.model or reply.model
    standard, fast = models[name], models[in_fast_mode(name)]
    if models.lacks_fast_prices(in_fast_mode(name)):
        event.warnings.append(_NO_FAST_PRICES.format(name))
    if not standard.prices.input:
        return
    factor = fast.prices.input / standard.prices.input
    advice = sum([models[other].cost(usage) for other, usage in reply.further if not models[other].assumed])

    def repriced(dollars: float) -> float:
        return advice + (dollars - advice) * factor if dollars else 0.0

    event.cost, event.cost_without = repriced(event.cost), repriced(event.cost_without)
    event.collection_price *= factor
    event.effects = {effect: saved * factor for effect, saved in event.effects.items()}
    event.expiries = [Expiry(each.after, each.tokens, each.cost * factor) for each in event.expiries]
    if event.shadow:
        event.shadow = Estimate(repriced(event.shadow.cost), event.shadow.context)


def _is_told(quirk: Quirk, step: Step) -> bool:
    """A quirk is told in the conversation that proved it, for as long as it stands. In all others it would be noise."""
    return quirk in step.conversation.learnt and quirk in step.quirks
