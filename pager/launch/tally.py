"""The sum of a run's events, and the line that ends the run."""

from collections import Counter
from dataclasses import dataclass, field

from pager.events import Event


@dataclass
class Tally:
    requests: int = 0
    answered: int = 0  # those that the engine rendered and the API billed
    paged: bool = False
    shadow: bool = False  # nothing was changed, so `context` and `cost` are the estimates
    off: int = 0  # requests
    context: int = 0
    context_without: int = 0
    cost: float = 0.0
    cost_without: float = 0.0
    assumed_prices: bool = False
    faults: int = 0
    untouched: Counter[str] = field(default_factory=Counter)
    failures: Counter[str] = field(default_factory=Counter)
    warnings: dict[str, list[str]] = field(default_factory=dict)  # the latest of each conversation

    def add(self, event: Event) -> None:
        self.requests += 1
        self.faults += sum(event.faults.values())
        self.failures.update(event.failures)
        self.warnings[event.conversation] = event.warnings
        if event.untouched:
            self.untouched[event.untouched] += 1
        if not event.usage:
            return
        self.shadow |= bool(event.shadow)
        self.off += event.paused == "user"
        self.context += event.shadow.context if event.shadow else event.usage.context
        self.cost += event.shadow.cost if event.shadow else event.cost
        self.context_without += event.usage.context if event.untouched else event.context_without
        self.cost_without += event.cost if event.untouched else event.cost_without
        self.assumed_prices |= event.assumed_prices
        self.answered += not event.untouched
        self.paged |= event.pages_out > 0

    def closing_line(self, bypass: str = "") -> str:
        """`bypass` is what the launcher found in the way of the agent's requests."""
        line = self._savings() if self.paged else f"nothing was paged: {self._why_not(bypass)}."
        if self.shadow:
            would = self._savings() if self.paged else f"nothing would have left: {self._why_not(bypass)}."
            line = f"shadow: no byte was changed. With paging, by estimate: {would}"
        if self.failures:
            listed = (
                text.rstrip(".") + (f" ({count} times)" if count > 1 else "") for text, count in self.failures.items()
            )
            line += f" Failures: {'; '.join(listed)}."
        for warning in dict.fromkeys(warning for latest in self.warnings.values() for warning in latest):
            line += f" Warning: {warning}."
        return line

    def _savings(self) -> str:
        context = f"context {_change(self.context, self.context_without)}"
        verb = "would have " * self.shadow + ("saved" if self.cost <= self.cost_without else "lost")
        caveat = "The model might have recalled more." if self.shadow else "Figures without paging are estimates."
        if self.assumed_prices:
            money = f"bill {_change(self.cost, self.cost_without)} (the model's prices are unknown)"
        else:
            money = (
                f"{verb} {_dollars(abs(self.cost_without - self.cost))} net "
                f"({_dollars(self.cost)} at list prices, against {_dollars(self.cost_without)})"
            )
        return f"{context}, {money}, {_count(self.faults, 'fault')} in {_count(self.requests, 'request')}. {caveat}"

    def _why_not(self, bypass: str) -> str:
        if not self.requests:
            return bypass or "no request for the model reached the proxy"
        if self.answered and self.off == self.answered:
            return "paging was off"
        if self.answered:
            return f"no collection was worth its price in {_count(self.requests, 'request')}"
        if self.untouched.total() == self.requests:
            return f"every request went on as it came ({'; '.join(self.untouched)})"
        return "the upstream gave no answer that could be read"


def _change(actual: float, without: float) -> str:
    change = actual / without - 1 if without else 0
    return f"{'up' if change > 0 else 'down'} {abs(change):.0%}"


def _dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.01 else f"${amount:.4f}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
