"""The default policy: collect when it pays, and pin what is likely to be needed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

from policies.interface import Decision, Moment, Page
from policies.parameters import Amount, Count, Search

_STAY = 45  # calls for which a pinned page usually stays, since later collections seldom reach back to it
_BRIEF_TOKENS = 2500  # of reports and tickets that stay
_MANY = 64  # names. A page with more is missed no more often
_USUAL_RETURNS, _USUAL_PAGES = 0.3, 10  # the share of pages that a model goes back to, and its weight
_HABIT = 0.05  # the chance of missing a name in constant use, for each unit of the parameter `habit`
_GOES_ON = 0.3  # calls that a tool loop is taken to go on for, for each call of its pages' mean age
_RECALL = 400  # the price of a recall's own call, besides that of reading the context once more
_BURST, _BURST_CALLS = 4, 10  # so many faults in so many calls pause collections


@dataclass(frozen=True)
class Priced:
    """Rent or buy. Stale pages pay rent at every call, and a collection has a price: the rewrite of what survives.

    It collects once the rent paid has caught up with that price, if the calls to come would repay both the price and
    the faults to be expected. A page is pinned while its own faults would cost more than keeping it.
    """

    keep: Annotated[Count, Search(1, 8)] = 2  # the last calls' pages stay, so that the model sees real work
    patience: Annotated[Amount, Search(0.0, 3.0)] = 1.0  # the rent must have reached the price times this
    horizon: Annotated[Count, Search(10, 200)] = 15  # calls in which a collection must repay its price
    least_gain: Annotated[Count, Search(1000, 20_000)] = 2000  # tokens; thinking is not given up for less
    loop_gain: Annotated[Count, Search(20_000, 150_000)] = 25_000  # the same, inside a tool loop
    pin_calls: Annotated[Count, Search(2, 20)] = 2  # for so long a fault pins its page and its file
    need: Annotated[Amount, Search(0.0, 0.6)] = 0.21  # the chance that a fresh page with ten names would be missed
    habit: Annotated[Amount, Search(0.0, 8.0)] = 3.0  # how much a name in constant use adds to that
    fault_price: Annotated[Count, Search(0, 50_000)] = 0  # what a fault is worth avoiding, beyond its own cost

    def decide(self, moment: Moment) -> Decision:
        expired = moment.context - moment.fresh - moment.cached > self.least_gain
        least = self.least_gain if moment.turn_start or expired else self.loop_gain
        if moment.context < least or _is_thrashing(moment):
            return Decision()
        returns, briefs = _returns(moment.pages), _current_briefs(moment)
        loose = [page for page in moment.pages if page not in briefs and not self._is_fresh(page, moment.call)]
        risks = {page: returns * self._risk(page, moment) for page in loose}
        keeping = moment.write + moment.rent * _STAY
        stale = [page for page, risk in risks.items() if risk < page.tokens * keeping]
        best, most = Decision(), 0.0
        for pages, major in _cuts(stale, moment):
            freed, price = moment.quote(pages, major)
            age = _mean_age(pages, moment.call)
            paid = moment.rent * freed * age
            horizon = max(self.horizon, _GOES_ON * age) if pages[0].turn == moment.turn else self.horizon
            gain = moment.rent * freed * horizon - price - sum([risks[page] for page in pages])
            if freed >= least and paid >= self.patience * price and gain > most:
                best, most = Decision(pages, major, "cache expired" if expired else "rent"), gain
        return best

    def chance(self, page: Page, moment: Moment) -> float:
        """That the page is missed soon after it leaves. The powers were fitted to public transcripts."""
        if page.superseded or _is_released(page):
            return 0.0
        idle = moment.call - max(page.born, page.used)
        missed = self.need * math.pow(min(page.names, _MANY) / 10, 0.55) + self.habit * _HABIT * math.sqrt(page.habits)
        return (missed + page.learnt) / math.pow(1 + idle / 10, 0.7)

    def _is_fresh(self, page: Page, call: int) -> bool:
        if _is_released(page):
            return False
        if page.hint == "keep" and not page.superseded and call - page.hinted <= _STAY:
            return True
        brought_back = page.faulted and not page.superseded and call - page.faulted <= self.pin_calls
        return call - page.born <= self.keep or bool(brought_back)

    def _risk(self, page: Page, moment: Moment) -> float:
        round_trip = _RECALL + moment.rent * moment.context + self.fault_price
        return self.chance(page, moment) * (round_trip + page.tokens * (moment.write + moment.rent * self.horizon))


def _is_released(page: Page) -> bool:
    """Whether the model said that it was done with the page, and has not gone back to it."""
    return page.hint == "release" and page.used <= page.hinted


def _current_briefs(moment: Moment) -> set[Page]:
    """The newest reports and tickets, which stay. No fault would show that the model had missed one."""
    briefs, room = set(), _BRIEF_TOKENS
    for page in reversed(moment.pages):
        is_current = moment.call - page.born <= _STAY and not (page.superseded or _is_released(page))
        if page.is_brief and is_current and page.tokens <= room:
            briefs.add(page)
            room -= page.tokens
    return briefs


def _returns(pages: Sequence[Page]) -> float:
    """How often this model goes back to a page, as a share of the usual. One that reads and moves on misses less."""
    revisited = len([page for page in pages if page.used > page.born + 1 or page.habits or page.learnt])
    share = (revisited + _USUAL_RETURNS * _USUAL_PAGES) / (len(pages) + _USUAL_PAGES)
    return min(share / _USUAL_RETURNS, 1)


def _mean_age(pages: Sequence[Page], call: int) -> float:
    """In calls, by size. The thinking that leaves with them is taken to be as old."""
    return sum([page.tokens * (call - page.born) for page in pages]) / sum([page.tokens for page in pages])


def _is_thrashing(moment: Moment) -> bool:
    return len(moment.faults) >= _BURST and moment.call - moment.faults[-_BURST] <= _BURST_CALLS


def _cuts(stale: Sequence[Page], moment: Moment) -> Iterator[tuple[Sequence[Page], bool]]:
    """The collections worth a quote. The further back one reaches, the more it rewrites."""
    taken = 0
    for start in (moment.frontier, moment.frontier - _STAY, 0):
        pages = [page for page in stale if page.born >= start]
        if len(pages) > taken:
            taken = len(pages)
            yield pages, False
    if stale and moment.ledger_tokens > moment.context / 5:
        yield stale, True
