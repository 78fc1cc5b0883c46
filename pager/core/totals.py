"""The sum of some events. Every report's figures come from here, so they all mean the same."""

from collections.abc import Iterable
from operator import add
from typing import Self

import msgspec
from msgspec.structs import astuple, replace

from pager.core.events import Event


class Dollars(msgspec.Struct):
    """At list prices."""

    cost: float
    cost_without: float
    saved: float


class Figures(msgspec.Struct):
    """What is shown of totals. All that compares with no paging is an estimate, and a loss is negative."""

    requests: int
    saved: float | None  # a share of the bill, net of rewrites and recalls; None if nothing was billed
    dollars: Dollars | None  # only for calls that are paid by the token, at prices that we know
    context_saved: float | None
    cache_hit_rate: float | None  # of input tokens
    faults: int
    collections: int
    pages_out: int
    edited: int  # requests that differed from what the agent sent, in any way


class Totals(msgspec.Struct, frozen=True, array_like=True):
    """They are stored, so a new field goes last."""

    requests: int = 0
    cost: float = 0.0
    cost_without: float = 0.0
    dollars: float = 0.0
    dollars_without: float = 0.0
    context: int = 0
    context_without: int = 0
    cache_reads: int = 0
    faults: int = 0
    collections: int = 0
    pages_out: int = 0
    edited: int = 0  # requests
    accounted: int = 0  # requests that were priced with all their edits, as those of release 0.1.0 were not

    @classmethod
    def of(cls, event: Event) -> Self:
        """Of a shadow's event, they are what would have been."""
        requests = 0 if event.counting else 1
        counts = cls(
            requests,
            faults=sum(event.faults.values()),
            collections=1 if event.collection else 0,
            pages_out=event.pages_out,
            edited=requests if event.edits else 0,
            accounted=requests,
        )
        if not (usage := event.usage):
            return counts
        cost, context = (event.shadow.cost, event.shadow.context) if event.shadow else (event.cost, usage.context)
        cost_without = event.cost if event.untouched else event.cost_without
        return replace(
            counts,
            cost=cost,
            cost_without=cost_without,
            dollars=cost if event.in_dollars else 0.0,
            dollars_without=cost_without if event.in_dollars else 0.0,
            context=context,
            context_without=usage.context if event.untouched else event.context_without,
            cache_reads=usage.read,
        )

    @classmethod
    def sum(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(sum, zip(*map(astuple, parts), strict=True)))

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(add, astuple(self), astuple(other)))

    def figures(self) -> Figures:
        dollars = [round(each, 6) for each in (self.dollars, self.dollars_without, self.dollars_without - self.dollars)]
        return Figures(
            self.requests,
            _share(self.cost_without - self.cost, self.cost_without),
            Dollars(*dollars) if self.dollars else None,
            _share(self.context_without - self.context, self.context_without),
            _share(self.cache_reads, self.context),
            self.faults,
            self.collections,
            self.pages_out,
            self.edited,
        )


def _share(part: float, whole: float) -> float | None:
    return round(part / whole, 4) if whole else None
