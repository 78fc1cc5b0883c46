"""Asking the policy, which may be anyone's code. It is given copies, so that it can change nothing of the engine's."""

import dataclasses
from collections.abc import Iterable, Sequence
from operator import attrgetter

from pager.engine.pages.entry import Entry
from pager.engine.plan.edits import Edit
from pager.engine.planning.collector import Collector
from pager.engine.planning.interface import PlanPass
from pager.engine.planning.proposal import Proposal
from pager.engine.planning.situation import Situation
from policies import Moment, Page, Quote
from policies.interface import is_replay_only

_PAGE_FIELDS = attrgetter(*[field.name for field in dataclasses.fields(Page)])


class PolicyRaised(Exception):
    """The policy failed where no conversation depends on going on. Its own error is the cause."""


@dataclasses.dataclass(slots=True, eq=False)
class Offer(Page):
    """A copy of a page, for a policy."""

    call_id: str = ""  # for replay's bounds, which know what will be needed


class AskPolicy(PlanPass):
    """Collects the pages that the policy chooses, at a moment that interrupts no reasoning."""

    edit = Edit.PAGES

    def propose(self, situation: Situation) -> Proposal | None:
        if situation.is_retry or not situation.request.is_main:
            return None
        policy = situation.setup.policy
        in_place = is_replay_only(policy)
        collector = Collector(situation, in_place=in_place)
        if not (in_place or collector.is_safe) or not collector.candidates:
            return None
        offers = _Offers(situation, collector)
        try:
            decision = policy.decide(offers.moment())
            pages, major, reason = offers.entries(decision.fold), bool(decision.major), str(decision.reason)
        except Exception as error:
            if not situation.setup.live:  # a replay would go on to measure no policy at all
                raise PolicyRaised from error
            what = "was too slow" if isinstance(error, TimeoutError) else f"raised {type(error).__name__}"
            situation.failures.append(f"the policy {what}, so the plan was kept")
            return None
        return collector.collect(pages, major, reason or "policy") if pages or major else None


class _Offers:
    """The copies that one call of a policy sees, and the way back from each to its page."""

    def __init__(self, situation: Situation, collector: Collector) -> None:
        self._situation, self._collector = situation, collector
        self._entries: dict[Page, Entry] = {}
        memory = situation.setup.memory
        learnt = memory.learnt(situation.conversation, situation.beliefs.now) if memory else None
        for entry in collector.candidates:
            offer = Offer(*_PAGE_FIELDS(entry))
            offer.call_id = entry.key[1]
            if entry.habits and not collector.may_fold(entry.exchange):
                offer.habits = 0  # they stay in view with its tool call
            if learnt and entry.file:
                offer.learnt = learnt(entry.file)
            self._entries[offer] = entry

    def moment(self) -> Moment:
        situation, view, table = self._situation, self._situation.view, self._situation.table
        call, pricing = situation.replies + 1, self._collector.pricing
        return Moment(
            call=call,
            turn=table.turn,
            turn_start=table.turn_began == call,
            calls_stay=self._collector.calls_stay,
            context=view.tokens,
            cached=pricing.cached,
            rent=pricing.rent,
            write=pricing.write,
            pages=list(self._entries),
            frontier=view.frontier.call + 1,
            ledger_tokens=view.ledger_tokens,
            collected=situation.plan.collected,
            faults=table.faults.calls.copy(),
            quote=self._quote,
            fresh=view.tokens - view.prompt.tokens[view.newest_position],
        )

    def entries(self, pages: Iterable[Page]) -> list[Entry]:
        """Anything that was not offered is passed over."""
        return [entry for page in pages if (entry := self._entries.get(page))]

    def _quote(self, pages: Sequence[Page], major: bool) -> Quote:
        return self._collector.quote(self.entries(pages), major)
