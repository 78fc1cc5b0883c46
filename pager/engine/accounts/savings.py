"""What a call would have cost if the other prompt had been sent: the baseline, or in shadow the view.

The cost of what was sent is what the API reported. That of the other is its forecast, brought into reported tokens by
what the two prompts have in common. Luck is shared: an unforeseen hit is the other's too, and so is a miss that has an
explanation. Whatever else went wrong stays on the side that was sent.
"""

from msgspec.structs import replace

from pager.core.cache import Usage
from pager.engine.accounts.evidence import Finding
from pager.engine.accounts.step import Outcome, Step
from pager.engine.render.baseline import SUMMARY_TOKENS
from pager.engine.state.forecast import Forecast, scaled

_PREAMBLE = 1.25  # a read of up to so many times its estimate is taken for the preamble alone


def compare(step: Step, reported: Usage, finding: Finding | None, *, is_round_trip: bool) -> Outcome:
    """A call against its baseline."""
    model, cost, missed = step.model, step.model.cost(reported), finding.missed if finding else 0
    if is_round_trip:
        return Outcome(saved=-cost, tokens_saved=-reported.context, is_round_trip=True, missed=missed)
    view, baseline = finding.forecasts if finding else step.believed
    if not baseline:
        return Outcome(missed=missed)
    if not finding:  # nothing confirms the forecast, so it may show a loss and no saving
        without = scaled(baseline.usage, step.conversation.scale)
        foreseen = model.cost(without) - model.cost(scaled(view.usage, step.conversation.scale))
        unpaged = replace(without, output=reported.output)
        return Outcome(saved=max(min(foreseen, 0), -cost), unpaged=unpaged)
    unpaged = counterpart(reported, view, baseline, finding.expected, shares_miss=not missed)
    if step.follows_repeats:  # the last call has paid for this prompt
        return Outcome(
            saved=model.cost(Usage(output=reported.output)) - cost,
            tokens_saved=-reported.context,
            missed=missed,
            unpaged=unpaged,
        )
    saved = model.cost(unpaged) - cost + _compaction_cost(step)
    return Outcome(saved=saved, tokens_saved=unpaged.context - reported.context, missed=missed, unpaged=unpaged)


def _compaction_cost(step: Step) -> float:
    """Nothing for a history that we met when it was already past the window: that was compacted before our time."""
    if not step.compacting:
        return 0.0
    usage = replace(scaled(step.compacting, step.conversation.scale), output=SUMMARY_TOKENS)
    return step.model.cost(usage) if usage.context <= step.model.window else 0.0


def counterpart(reported: Usage, sent: Forecast, other: Forecast, expected: int, *, shares_miss: bool) -> Usage:
    """The usage of `other`. `expected` is what `sent` should have read, in reported tokens."""
    has_same_lifetime = sent.ttl == other.ttl
    if sent.usage == other.usage and has_same_lifetime and (shares_miss or reported.read >= expected):
        return reported
    scale = reported.context / max(sent.usage.context, 1)
    context = max(reported.context + round(scale * (other.usage.context - sent.usage.context)), 0)
    # The tokens that both must send anew are mostly the same ones, so their reported size serves for both.
    common = min(sent.usage.unread, other.usage.unread)
    unread = common * (reported.context - expected) / max(sent.usage.unread, 1) + (other.usage.unread - common) * scale
    if not other.usage.read:
        unread = context
    if reported.read > expected:
        unread = min(unread, _unread_with_same_luck(reported, sent, other, context))
    elif reported.read < expected and shares_miss:
        unread = max(unread, _unread_with_same_luck(reported, sent, other, context))
    unread = min(max(round(unread), 0), context)
    priced = _split(unread, other)
    if has_same_lifetime:
        priced = _billed_like(priced, reported, sent.usage)
    return replace(priced, read=context - unread, output=reported.output)


def _unread_with_same_luck(reported: Usage, sent: Forecast, other: Forecast, context: int) -> float:
    """If the cache had had as much of `other` as it did of `sent`."""
    scale = reported.context / max(sent.usage.context, 1)
    if not reported.read:
        return context
    if reported.read <= _PREAMBLE * sent.preamble * scale and reported.unread > _PREAMBLE * sent.fresh * scale:
        return context - reported.read - (other.preamble - sent.preamble) * scale
    if reported.read > sent.usage.read * scale:
        return min(reported.unread, other.fresh * scale)
    return reported.unread


def _split(unread: int, other: Forecast) -> Usage:
    """So many tokens that are not read, at the prices of the forecast."""
    usage = other.usage
    if not usage.written:
        return other.written_as(unread) if unread > 2 * usage.uncached else Usage(uncached=unread)
    uncached = round(unread * usage.uncached / usage.unread)
    long = round((unread - uncached) * usage.write_1h / usage.written)
    return Usage(uncached, 0, unread - uncached - long, long)


def _billed_like(usage: Usage, reported: Usage, foreseen: Usage) -> Usage:
    """Where the upstream billed the writes of one prompt as something else, it would have done so for the other."""
    if not foreseen.written or not reported.unread:
        return usage
    if not reported.written:
        return Usage(uncached=usage.unread)
    if foreseen.write_1h and not reported.write_1h:
        return Usage(usage.uncached, write_5m=usage.written)
    if foreseen.write_5m and not reported.write_5m:
        return Usage(usage.uncached, write_1h=usage.written)
    return usage
