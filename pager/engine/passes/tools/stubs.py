"""Stubs: short declarations that stand in for hidden tools, where the upstream can't defer them."""

from msgspec.structs import replace

from pager.engine.passes.tools import wording
from pager.engine.plan.edits import Edit
from pager.engine.plan.parts import Answer, Deferral
from pager.engine.planning.collector import Collector
from pager.engine.planning.interface import PlanPass
from pager.engine.planning.pricing import Pricing
from pager.engine.planning.proposal import Proposal, RecallNeed
from pager.engine.planning.situation import Situation
from pager.engine.planning.tool_notes import has_same_tools
from pager.engine.render.tools import hidden_tools
from pager.engine.state.upstreams import Quirk

_STUB = 0.25  # of a definition's size
_HORIZON = 40  # calls in which a change to stubs must repay its price


class SupplyStubs(PlanPass):
    """Goes over to stubs once deferral is no longer accepted, and adds those of a server that has connected."""

    edit = Edit.TOOLS
    required = True

    def propose(self, situation: Situation) -> Proposal | None:
        if not (deferral := situation.plan.deferral):
            return None
        if deferral.stubs is None:
            return None if situation.can_defer else _going_over(situation, deferral)
        if has_same_tools(situation) or (more := with_stubs(situation, deferral)) is deferral:
            return None
        return Proposal(deferral=more, recall=RecallNeed.PLAIN)


class PreferStubs(PlanPass):
    """Goes over to stubs where that pays, at an upstream that takes deferred tools and mishandles them."""

    edit = Edit.TOOLS
    pausable = False  # the misses that it ends may be what opened the breaker

    def propose(self, situation: Situation) -> Proposal | None:
        deferral, quirks = situation.plan.deferral, situation.beliefs.quirks
        if not deferral or deferral.stubs is not None or situation.is_retry or not situation.request.is_main:
            return None
        pays = Quirk.MISSES_DEFERRED in quirks or (Quirk.BILLS_DEFERRED in quirks and _stubs_pay(situation))
        return _going_over(situation, deferral) if pays and Collector(situation).is_safe else None


def with_stubs(situation: Situation, deferral: Deferral) -> Deferral:
    """The deferral with a stub for every hidden tool. It is the same object if none was missing."""
    hidden, stubs = hidden_tools(situation.request, deferral), deferral.stubs or ()
    missing = sorted(hidden.keys() - {stub.name for stub in stubs})
    if deferral.stubs is not None and not missing:
        return deferral
    added = [wording.stub(situation.dialect.definition(hidden[name])) for name in missing]
    return replace(deferral, finder=wording.finder(hidden, stubs=True), stubs=(*stubs, *added))


def _going_over(situation: Situation, deferral: Deferral) -> Proposal:
    """An answer can no longer refer to a tool, so it gives the definition as text."""
    dialect, plan = situation.dialect, situation.plan

    def spelt_out(answer: Answer) -> Answer:
        tools = [dialect.definition(dialect.read_tool(plan.definitions[name])) for name in answer.tools]
        return replace(answer, parts=(bytes(dialect.text(wording.definitions(tools)).wire),))

    referring = {key: each for key, each in plan.answers.items() if each.tools and dialect.block(each.parts[0]).opaque}
    answers = {key: spelt_out(answer) for key, answer in referring.items()}
    return Proposal(deferral=with_stubs(situation, deferral), answers=answers, recall=RecallNeed.PLAIN)


def _stubs_pay(situation: Situation) -> bool:
    """In place of deferred tools that the upstream bills anyway. All that is cached is rewritten."""
    pricing, hidden = Pricing(situation), situation.view.hidden_tokens
    cached = pricing.cached + hidden if pricing.cached else 0
    freed = hidden * (1 - _STUB)
    return cached * (pricing.write - pricing.rent) - freed * pricing.write < freed * pricing.rent * _HORIZON
