"""Which lifetime is worth its price, for tokens that are about to be written to the cache.

The hour costs a premium now, and spares writing them again after a pause. What will survive a collection is lost whole
in a pause. Of the end of the view only a part is, since the collection that follows the pause takes the rest out.
The rent that this then saves is not counted: the recalls cost about as much. But no collection follows a pause that
ends amid the model's reasoning.
"""

from itertools import islice

from pager.core.cache import FIVE_MINUTES, ONE_HOUR
from pager.engine.pages.ledger import MASK_TOKENS
from pager.engine.plan.edits import Edit
from pager.engine.planning.options import Retiming
from pager.engine.planning.situation import Situation
from pager.engine.state.upstreams import Quirk

_USUALLY_SURVIVES = 0.4  # of the messages, in a collection
_USUAL_WEIGHT = 60_000  # tokens of history at which a conversation's own share counts as much
# How many times the hour must repay its premium. Before the first pause it may yet be a short conversation.
_AT_FIRST = 1.2
_TO_KEEP_UNPAGED, _AT_FIRST_UNPAGED = 0.25, 2.0
_MOSTLY = 0.75  # of the pauses. Where fewer end amid reasoning, the collections after the others make up for them
_TELLING = 10  # replies


def retiming(situation: Situation) -> Retiming:
    """Which lifetimes are ours to choose at this request."""
    if situation.is_paused or not situation.beliefs.allow(Edit.LIFETIME) or situation.request.caching != "marked":
        return "none"
    return situation.options.retime


def survivors_lifetime(situation: Situation, asked: int) -> int:
    """The time to live for the preamble, and for the view up to the frontier. `asked` is the client's."""
    if retiming(situation) != "all" or not _has_tried(situation, asked):
        return asked
    return _cheaper(situation, asked, lost=1)


def end_lifetime(situation: Situation, asked: int) -> int:
    """The same for the end of the view."""
    if (scope := retiming(situation)) == "none" or not _has_tried(situation, asked):
        return asked
    ttl = _cheaper(situation, asked, lost=1 if _waits_amid_reasoning(situation) else _surviving(situation))
    return min(ttl, asked) if scope == "last" else ttl


def _cheaper(situation: Situation, asked: int, lost: float) -> int:
    """For tokens of which this share would have to be written again after a pause."""
    prices, pauses = situation.model.prices, situation.pauses
    premium = prices.write_1h - prices.write_5m
    if situation.options.markers_only and asked >= ONE_HOUR:  # no collection would make up for a pause
        premium *= _TO_KEEP_UNPAGED
    elif not pauses.count:
        premium *= _AT_FIRST_UNPAGED if situation.options.markers_only else _AT_FIRST
    spared = situation.conversation.outlook.chance_of_pause(pauses) * lost * (prices.write_1h - prices.read)
    return ONE_HOUR if spared >= premium else FIVE_MINUTES


def _waits_amid_reasoning(situation: Situation) -> bool:
    """Whether no collection is likely to follow the next pause. One such pause is enough if the model always thinks."""
    replies = (link.message for link in reversed(situation.request.history) if link.message.role == "assistant")
    always_thinks = all(reply.thinking for reply in islice(replies, _TELLING))
    return situation.conversation.outlook.chance_mid_thought(situation.pauses) > (0.5 if always_thinks else _MOSTLY)


def _surviving(situation: Situation) -> float:
    """The share of this conversation's messages that a collection would leave in view."""
    if situation.options.markers_only:
        return 1
    messages = [link.message for link in situation.request.history]
    whole = sum([block.tokens for message in messages for block in message.blocks])
    leaving = sum([max(entry.result.tokens - MASK_TOKENS, 0) for entry in situation.table.entries if not entry.held])
    if situation.thinking.is_shed:
        leaving += sum([message.thinking for message in messages])
    return (whole - leaving + _USUALLY_SURVIVES * _USUAL_WEIGHT) / (whole + _USUAL_WEIGHT)


def _has_tried(situation: Situation, ttl: int) -> bool:
    """Whether the client's lifetime has been seen to cost at this upstream what we think. With ours we could not tell.

    That is: the hour is billed as one, or five minutes do run out.
    """
    if situation.setup.in_shadow or not situation.setup.live:  # the usage is made up
        return True
    return (Quirk.BILLS_OTHER_LIFETIME if ttl >= ONE_HOUR else Quirk.LONG_LIFE) in situation.beliefs.upstream.refuted
