"""Which lifetime is worth its price, for tokens that are about to be written to the cache.

The hour costs a premium now, and spares writing them again after a pause. What will survive a collection is lost whole
in a pause. Of the end of the view only a part is, since the collection that follows the pause takes the rest out.
"""

from pager.core.history import Kind
from pager.engine.pages.ledger import MASK_TOKENS
from typing import NamedTuple

from pager.core.cache import FIVE_MINUTES, ONE_HOUR
from pager.engine.plan.edits import Edit
from pager.engine.planning.options import Retiming
from pager.engine.planning.situation import Situation
from pager.engine.state.upstreams import Quirk

_USUALLY_SURVIVES = 0.4  # of the messages, in a collection
_USUAL_WEIGHT = 50_000  # tokens of history at which a conversation's own share counts as much
_STAY = 25  # calls for which a token would pay rent, if no pause brought a collection


class Lifetimes(NamedTuple):
    """Times to live, in seconds."""

    survivors: int  # the preamble, and the view up to the frontier
    end: int


def retiming(situation: Situation) -> Retiming:
    """Which lifetimes are ours to choose at this request."""
    if situation.is_paused or not situation.beliefs.allow(Edit.LIFETIME) or situation.request.caching != "marked":
        return "none"
    return situation.options.retime


def best_lifetimes(situation: Situation, asked: Lifetimes) -> Lifetimes:
    """Those that are expected to cost least, as far as the choice is ours. `asked` are the client's."""
    scope, prices = retiming(situation), situation.model.prices
    if scope == "none":
        return asked
    chance = situation.conversation.outlook.chance_of_pause(situation.pauses)
    premium, rewrite, share = prices.write_1h - prices.write_5m, prices.write_1h - prices.read, _surviving(situation)
    survivors = ONE_HOUR if chance * rewrite >= premium else FIVE_MINUTES
    end = ONE_HOUR if chance * (share * rewrite - (1 - share) * prices.read * _STAY) >= premium else FIVE_MINUTES
    if scope == "last":
        return Lifetimes(asked.survivors, min(end, asked.end))
    if not _is_seen_to_expire(situation):
        return Lifetimes(min(survivors, asked.survivors), min(end, asked.end))
    return Lifetimes(survivors, end)


def _surviving(situation: Situation) -> float:
    """The share of this conversation's messages that a collection would leave in view."""
    if situation.options.markers_only:
        return 1
    blocks = [block for link in situation.request.history for block in link.message.blocks]
    whole = sum([block.tokens for block in blocks])
    leaving = sum([max(entry.result.tokens - MASK_TOKENS, 0) for entry in situation.table.entries if not entry.held])
    if situation.model.sheds_thinking:
        leaving += sum([block.tokens for block in blocks if block.kind is Kind.THINKING])
    return (whole - leaving + _USUALLY_SURVIVES * _USUAL_WEIGHT) / (whole + _USUAL_WEIGHT)


def _is_seen_to_expire(situation: Situation) -> bool:
    """Whether a pause has emptied this upstream's cache. Once we paid for the hour, we could never tell."""
    is_simulated = situation.setup.in_shadow or not situation.setup.live
    return is_simulated or Quirk.LONG_LIFE in situation.beliefs.upstream.refuted
