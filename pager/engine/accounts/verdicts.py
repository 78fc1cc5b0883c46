"""What an accepted request teaches about rejections: what its upstream takes, and how a trial has ended.

A quirk that is found leads to a gentler form of the edit, in this conversation and in all others at that upstream. If
several risks were new, the likeliest is blamed. Should the next attempt be rejected too, that guess is withdrawn from
the other conversations, so that they come to avoid only what is really refused.
"""

from typing import NamedTuple

from msgspec.structs import replace

from pager.engine.accounts.step import Step
from pager.engine.accounts.suspects import risks
from pager.engine.state.records import Conversation
from pager.engine.state.trial import Trial, what_is_asked
from pager.engine.state.upstreams import Quirk, Sign, Upstream

MAX_STRIKES = 3  # rejections for which we found no gentler form, before the breaker opens
_TAKEN_BACK = "the API rejected a request as we had edited it, and accepted it without the new edits"


class Verdict(NamedTuple):
    """The records as an accepted request leaves them, and its signs for the upstream."""

    conversation: Conversation
    upstream: Upstream
    signs: dict[Quirk, Sign]
    failure: str = ""  # for the user


def verdict(step: Step, conversation: Conversation, upstream: Upstream) -> Verdict:
    """The verdict on a request that was accepted."""
    taken = dict.fromkeys(risks(step), Sign.AGAINST)
    if not (trial := step.trial):
        return Verdict(conversation, upstream, taken)
    conversation = replace(conversation, trial=None)
    if trial.window and not trial.is_last:
        upstream = upstream.with_window(trial.window, step.request.caller, step.time)
    if trial.drops_thinking and Quirk.WANTS_THINKING in step.quirks:  # it binds thinking after all
        suspected = {name: head for name, head in conversation.suspected.items() if name != Quirk.WANTS_THINKING}
        return Verdict(replace(conversation, suspected=suspected), upstream, {Quirk.WANTS_THINKING: Sign.AGAINST})
    if not (trial.suspects or trial.is_last):
        return Verdict(conversation, upstream, taken)
    if not trial.is_in(step.request.history):
        return Verdict(_struck(conversation, step.time), upstream, taken)  # the person may have mended the request
    return _blame(trial, conversation, upstream, step)


def _blame(trial: Trial, conversation: Conversation, upstream: Upstream, step: Step) -> Verdict:
    suspects, named = [[Quirk(name) for name in names if name in Quirk] for names in (trial.suspects, trial.named)]
    new = [quirk for quirk in suspects if quirk not in upstream.refuted and quirk not in conversation.suspected]
    likeliest = new[:1] if what_is_asked(step.request) == trial.asked else []
    blamed = [quirk for quirk in named if quirk not in conversation.suspected] or likeliest
    if not blamed:
        # The upstream has taken all of it before, or the client has changed its request too. So once may be chance.
        doubtful = dict.fromkeys((new or suspects)[:1], Sign.FOR)
        return Verdict(_struck(conversation, step.time), upstream, doubtful, _TAKEN_BACK)
    signs = {Quirk(conversation.guess): Sign.DOUBT} if conversation.guess in Quirk else {}
    conversation = replace(
        conversation,
        suspected=conversation.suspected | dict.fromkeys(blamed, trial.head),
        guess=new[0] if len(new) > 1 and not named else "",
    )
    return Verdict(conversation, upstream, signs | dict.fromkeys(blamed, Sign.PROOF), _TAKEN_BACK)


def _struck(conversation: Conversation, now: float) -> Conversation:
    if conversation.strikes + 1 < MAX_STRIKES:
        return replace(conversation, strikes=conversation.strikes + 1)
    breaker = conversation.breaker.tripped(f"the API has rejected {MAX_STRIKES} of its new views", now)
    return replace(conversation, strikes=0, breaker=breaker)
