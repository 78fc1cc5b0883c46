"""Deferring the client's own seldom-called tools, where it has a search of its own that loads any tool by name.

That changes the start of the prompt, and so gives up the prefix that other users keep warm. About ten calls repay it.
So it is done at a first request if few of this user's conversations are too short for that, or if the last one has left
our own prefix warm; and else where the view is rewritten anyway, or the rent has come to outweigh the rewrite.
"""

import dataclasses
import re
from collections.abc import Iterator

from pager.core import traits
from pager.core.cache import FIVE_MINUTES
from pager.core.history import Block, Kind
from pager.core.tool_names import is_mcp
from pager.engine.passes.tools import wording
from pager.engine.plan.decisions import Decisions
from pager.engine.plan.edits import Edit
from pager.engine.plan.parts import Listing
from pager.engine.plan.plan import NO_PLAN, Change
from pager.engine.planning.collector import Collector
from pager.engine.planning.interface import PlanPass
from pager.engine.planning.lifetimes import retiming
from pager.engine.planning.pricing import Pricing
from pager.engine.planning.proposal import Proposal
from pager.engine.planning.situation import Situation
from pager.engine.render.tools import clients_tools
from pager.engine.render.view import View
from pager.engine.state.tool_usage import RECENT, Habits
from pager.engine.state.upstreams import Quirk

_LEAST_TOOL = 400  # tokens; a smaller tool is not worth its line and the risk of a search
_LEAST_GAIN = 3000  # tokens, for all of them together
_HORIZON = 40  # calls in which the price must be repaid, at most


class DeferBuiltIns(PlanPass):
    """Defers them when that is expected to pay, and lists each with one sentence in the search's description."""

    edit = Edit.TOOLS

    def propose(self, situation: Situation) -> Proposal | None:
        if situation.options.defer not in ("seldom", "all") or not _is_due(situation):
            return None
        if not (search := search_tool(situation)):
            return None
        tools = list(_seldom_called(situation, Habits(situation.setup.records.tool_usages(RECENT))))
        text = wording.listing([situation.dialect.definition(tool) for tool in tools])
        freed = sum([tool.tokens for tool in tools]) - situation.dialect.text(text).tokens
        if freed < _LEAST_GAIN:
            return None
        listing, pricing = (
            Listing(search.tool, tuple([tool.tool for tool in tools]), text),
            Pricing(situation, may_retime=True),
        )
        price = pricing.of_preamble(freed, _warm_tokens(situation, listing))
        gain = freed * pricing.rent * min(situation.conversation.outlook.calls_to_come(situation.pauses), _HORIZON)
        return Proposal(listing=listing) if gain >= price else None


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


def _is_due(situation: Situation) -> bool:
    """Whether this is a moment at which to ask. All thinking is spoilt by it, so there must be none in progress."""
    plan, request, coming = situation.plan, situation.request, situation.replies + 1
    if plan.listing or plan.deferral or situation.is_retry or not request.is_main or request.pruned:
        return False
    if not situation.recall_tool.may_defer:
        return False
    return plan.collected == coming or (situation.table.turn_began == coming and Collector(situation).is_safe)


def _seldom_called(situation: Situation, habits: Habits) -> Iterator[Block]:
    """Never a tool of everyday work, one that the user often calls, or one that this conversation has named."""
    called = {entry.tool for entry in situation.table.entries}
    asked = "\n".join(_instructions(situation))
    for name, tool in clients_tools(situation.request).items():
        is_seldom = traits.tool(name).seldom or (
            situation.options.defer == "all" and not traits.is_known_tool(name) and habits.never(name)
        )
        if not is_seldom or is_mcp(name) or tool.tokens < _LEAST_TOOL or habits.often(name) or name in called:
            continue
        if not re.search(rf"\b{re.escape(name)}\b", asked):
            yield tool


def _instructions(situation: Situation) -> Iterator[str]:
    """Prompts, with the commands and skills that were invoked. Not the client's own lists, which name every tool."""
    for link in situation.request.history:
        if link.message.role == "user":
            yield from (traits.ASIDE.sub("", block.text) for block in link.message.blocks if block.kind is Kind.TEXT)
    yield from (entry.result.text for entry in situation.table.entries if traits.tool(entry.tool).holds == "always")


def _warm_tokens(situation: Situation, listing: Listing) -> int:
    """How much of the preamble with this listing the cache has, from the user's other conversations."""
    view, beliefs = View(situation.dialect), situation.beliefs
    if Quirk.SHARES_NOTHING not in beliefs.upstream.refuted:  # we bet on it only once we have seen it
        return 0
    plan = NO_PLAN.then(Change.of(situation.plan.without_messages().plus(Decisions(listing=listing)), (0, "")))
    view.render(dataclasses.replace(situation.request, history=()), plan, situation.model)
    asked = FIVE_MINUTES if retiming(situation) == "all" else max([ttl for _, ttl in view.markers], default=0)
    return view.prompt.tokens[beliefs.cache(view).find(view.prompt, view.prompt.end, 1, beliefs.now, asked)]
