"""Deferring the client's own seldom-called tools, behind its own search if that loads any tool by name, or else ours.

That changes the start of the prompt, and so gives up the prefix that other users keep warm. About ten calls repay it.
So it is done at a first request if few of this user's conversations are too short for that, or if the last one has left
our own prefix warm; and else where the view is rewritten anyway, or the rent has come to outweigh the rewrite.
"""

import dataclasses
from collections.abc import Sequence

from pager.core import traits
from pager.core.cache import FIVE_MINUTES
from pager.core.history import Block
from pager.core.tool_names import is_mcp
from pager.dialects.base import Definition
from pager.engine.passes.tools import wording
from pager.engine.passes.tools.choosing import defers_by_itself, seldom_called
from pager.engine.plan.edits import Edit
from pager.engine.plan.parts import Deferral, Listing
from pager.engine.plan.plan import NO_PLAN, Change
from pager.engine.planning.collector import Collector
from pager.engine.planning.interface import PlanPass
from pager.engine.planning.lifetimes import retiming
from pager.engine.planning.pricing import Pricing
from pager.engine.planning.proposal import Proposal, RecallNeed
from pager.engine.planning.situation import Situation
from pager.engine.render.tools import clients_tools
from pager.engine.render.view import View
from pager.engine.state.tool_usage import RECENT, Habits
from pager.engine.state.upstreams import Quirk

_LEAST_GAIN = 3000  # tokens, for all of them together
_HORIZON = 25  # calls in which the price must be repaid, at most


class DeferBuiltIns(PlanPass):
    """Defers them when that is expected to pay, and lists each with one sentence in the search's description."""

    edit = Edit.TOOLS

    def propose(self, situation: Situation) -> Proposal | None:
        if situation.options.defer not in ("seldom", "all") or not _is_due(situation):
            return None
        tools = seldom_called(situation, Habits(situation.setup.records.tool_usages(RECENT)))
        listed = [situation.dialect.definition(tool) for tool in tools]
        freed = sum([tool.tokens for tool in tools]) - situation.dialect.text(wording.listing(listed)).tokens
        if freed < _LEAST_GAIN or not (proposal := _deferring(situation, listed)):
            return None
        pricing = Pricing(situation, may_retime=True)
        price = pricing.of_preamble(freed, _warm_tokens(situation, proposal))
        calls = min(situation.conversation.outlook.calls_to_come(situation.pauses), _HORIZON)
        return proposal if freed * pricing.rent * calls >= price else None


class RestoreBuiltIns(PlanPass):
    """Gives the client's tools back as it declares them, once they can't be deferred or can't be loaded."""

    edit = Edit.TOOLS
    required = True

    def propose(self, situation: Situation) -> Proposal | None:
        listing = situation.plan.listing
        if not listing or not listing.names or not situation.request.is_main:
            return None
        misses = Quirk.MISSES_DEFERRED in situation.beliefs.quirks and Collector(situation).is_safe
        if situation.can_defer and search_tool(situation) and not misses:
            return None
        return Proposal(listing=Listing(listing.search))


def search_tool(situation: Situation) -> Block | None:
    """The client's own search for tools, if it has one that loads any tool by name."""
    tools = situation.request.tools
    return next((tool for tool in tools if traits.tool(tool.tool).selects and not tool.deferred), None)


def _deferring(situation: Situation, tools: Sequence[Definition]) -> Proposal | None:
    """None for a client that has a search which could not load them."""
    names = tuple([tool.name for tool in tools])
    if search := search_tool(situation):
        return Proposal(listing=Listing(search.tool, names, wording.listing(tools)))
    if defers_by_itself(situation.request):
        return None
    servers = {name: bytes(tool.wire) for name, tool in clients_tools(situation.request).items() if is_mcp(name)}
    deferral = Deferral(wording.finder((), tools, stubs=False), tuple(sorted(servers)), names)
    return Proposal(deferral=deferral, definitions=servers, recall=RecallNeed.PLAIN)


def _is_due(situation: Situation) -> bool:
    """Whether this is a moment at which to ask. All thinking is spoilt by it, so there must be none in progress."""
    plan, request, coming = situation.plan, situation.request, situation.replies + 1
    if plan.listing or plan.deferral or situation.is_retry or not request.is_main or request.pruned:
        return False
    if not situation.recall_tool.may_defer:
        return False
    return plan.collected == coming or (situation.table.turn_began == coming and Collector(situation).is_safe)


def _warm_tokens(situation: Situation, proposal: Proposal) -> int:
    """How much of the preamble under this proposal the cache has, from the user's other conversations."""
    view, beliefs = View(situation.dialect), situation.beliefs
    if Quirk.SHARES_NOTHING not in beliefs.upstream.refuted:  # we bet on it only once we have seen it
        return 0
    decisions = situation.plan.without_messages().plus(proposal)
    if proposal.recall is RecallNeed.PLAIN:
        decisions = situation.recall_tool.declared_plainly(situation.plan, decisions)
    plan = NO_PLAN.then(Change.of(decisions, (0, "")))
    view.render(dataclasses.replace(situation.request, history=()), plan, situation.model)
    asked = FIVE_MINUTES if retiming(situation) == "all" else max([ttl for _, ttl in view.markers], default=0)
    return view.prompt.tokens[beliefs.cache(view).find(view.prompt, view.prompt.end, 1, beliefs.now, asked)]
