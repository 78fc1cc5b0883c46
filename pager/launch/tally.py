"""The sum of a run's events, and the line that ends the run."""

from collections import Counter
from dataclasses import dataclass, field

from pager.core.events import Event
from pager.core.formatting import count, dollars
from pager.core.quotas import Quota
from pager.core.totals import Totals


@dataclass
class Tally:
    totals: Totals = field(default_factory=Totals)
    answered: int = 0  # the requests that the engine rendered and the API billed
    shadow: bool = False  # nothing was changed, so the side with paging is the estimate
    off: int = 0  # requests
    assumed_prices: bool = False
    subscription: bool = False
    quotas: dict[str, Quota] = field(default_factory=dict)
    untouched: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    warnings: dict[str, list[str]] = field(default_factory=dict)  # the latest of each conversation

    def add(self, event: Event) -> None:
        self.totals += Totals.of(event)
        self.quotas |= event.quotas
        self.failures.update(event.failures)
        self.warnings[event.conversation] = event.warnings
        if event.untouched:
            self.untouched[event.untouched] += 1
        if not event.usage:
            return
        self.shadow |= bool(event.shadow)
        if event.paused == "user":
            self.off += 1
        self.assumed_prices |= event.assumed_prices
        if not event.untouched:
            self.answered += 1
        self.subscription |= event.subscription

    @property
    def standing_warnings(self) -> list[str]:
        return list(dict.fromkeys(warning for latest in self.warnings.values() for warning in latest))

    def closing_line(self, bypass: str = "") -> str:
        """`bypass` is what the launcher found in the way of the agent's requests."""
        edited = self.answered and self.totals.edited > 0
        line = self._savings() if edited else f"nothing was paged: {self._why_not(bypass)}."
        if self.totals.edited and not self.answered:
            line = f"{self._done()}. The upstream reported no usage to price."
        if self.shadow:
            would = self._savings() if edited else f"nothing would have left: {self._why_not(bypass)}."
            line = f"shadow: no byte was changed. With paging, by estimate: {would}"
        if self.failures:
            listed = (
                text.rstrip(".") + (f" ({times} times)" if times > 1 else "") for text, times in self.failures.items()
            )
            line += f" Failures: {'; '.join(listed)}."
        for warning in self.standing_warnings:
            line += f" Warning: {warning}."
        return line

    def _done(self) -> str:
        if self.totals.pages_out > 0:
            return f"{count(self.totals.pages_out, 'page')} left the context"
        return f"edits were in force in {count(self.totals.edited, 'request')}"

    def _savings(self) -> str:
        totals = self.totals
        context = f"context {_change(totals.context, totals.context_without)}"
        verb = "saved" if totals.cost <= totals.cost_without else "lost"
        if self.shadow:
            verb = f"would have {verb}"
        caveat = "The model might have recalled more." if self.shadow else "Figures without paging are estimates."
        if self.assumed_prices:
            money = f"bill {_change(totals.cost, totals.cost_without)} (the model's prices are unknown)"
        elif self.subscription:
            money = f"cost at API prices {_change(totals.cost, totals.cost_without)}"
            money += "".join(f", {name} limit {quota.used:.0%} used" for name, quota in self.quotas.items())
        else:
            money = (
                f"{verb} {dollars(abs(totals.cost_without - totals.cost))} net "
                f"({dollars(totals.cost)} at list prices, against {dollars(totals.cost_without)})"
            )
        return f"{context}, {money}, {count(totals.faults, 'fault')} in {count(totals.requests, 'request')}. {caveat}"

    def _why_not(self, bypass: str) -> str:
        if not self.totals.requests:
            return bypass or "no request for the model reached the proxy"
        if self.answered and self.off == self.answered:
            return "paging was off"
        if self.answered:
            return f"no collection was worth its price in {count(self.totals.requests, 'request')}"
        if self.untouched.total() == self.totals.requests:
            return f"every request went on as it came ({'; '.join(self.untouched)})"
        return "the upstream gave no answer that could be read"


def _change(actual: float, without: float) -> str:
    change = actual / without - 1 if without else 0
    return f"{'up' if change > 0 else 'down'} {abs(change):.0%}"
