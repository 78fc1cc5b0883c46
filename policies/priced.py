"""The default policy: collect when it pays, and pin what was needed again."""

from dataclasses import dataclass

from policies.interface import Decision, Moment, Page


@dataclass(frozen=True)
class Priced:
    """Rent or buy. Stale pages pay rent at every call, and a collection has a price: the rewrite of what survives.

    It collects once the rent paid has caught up with a share of that price and the calls to come would repay it.
    """

    keep: int = 3  # the last calls' pages stay, so that the model sees real work and not only ledgers
    patience: float = 0.5  # the share of the price that must have been paid in rent
    horizon: int = 60  # calls in which a collection must repay its price
    least_gain: int = 4000  # tokens; the model's earlier thinking is not given up for less
    loop_gain: int = 60_000  # the same, inside a tool loop
    pin_calls: int = 12  # how long a fault pins its page and file
    burst: int = 4  # so many faults in the last `burst_calls` calls pause collections
    burst_calls: int = 10

    def decide(self, moment: Moment) -> Decision:
        if len(moment.faults) >= self.burst and moment.call - moment.faults[-self.burst] <= self.burst_calls:
            return Decision()
        stale = [page for page in moment.pages if not self._pinned(page, moment.call)]
        young = [page for page in stale if page.born >= moment.frontier]
        best, most = Decision(), 0.0
        for pages, major in ((young, False), (stale, False), (stale, True)):
            if not pages or (major and moment.ledger_tokens < moment.context / 5):
                continue
            freed, price = moment.quote(pages, major)
            paid = moment.rent * sum(page.tokens * (moment.call - page.born) for page in pages)
            gain = moment.rent * freed * self.horizon - price
            large = freed >= (self.least_gain if moment.turn_start else self.loop_gain)
            if large and paid >= self.patience * price and gain > most:
                best, most = (
                    Decision(pages, major, "cache expired" if moment.cached < moment.context / 2 else "rent"),
                    gain,
                )
        return best

    def _pinned(self, page: Page, call: int) -> bool:
        if call - page.born <= self.keep:
            return True
        return bool(page.faulted) and not page.superseded and call - page.faulted <= self.pin_calls
