"""The counts of a run, which can be added up over conversations."""

from collections.abc import Sequence
from typing import Self

import msgspec

from replay.simulation.runs import Run


class Tally(msgspec.Struct, frozen=True, gc=False):
    calls: int
    uncached: float  # this and the next five are dollars
    read: float
    write_5m: float
    write_1h: float
    output: float
    recalls: float  # a part of the others
    context: int  # tokens, over all calls
    peak: int
    collections: int
    evictions: int
    page_calls: int
    faulted_calls: int
    faults: int  # pages
    rereads: int
    compactions_spared: int
    result_tokens: int
    unseen_tokens: int

    @classmethod
    def of(cls, run: Run) -> Self:
        bill, rereads = run.bill, len([fault for fault in run.faults if fault.repeat])
        return cls(
            calls=len(run.contexts),
            uncached=bill.uncached,
            read=bill.read,
            write_5m=bill.write_5m,
            write_1h=bill.write_1h,
            output=bill.output,
            recalls=run.recalls,
            context=sum(run.contexts),
            peak=max(run.contexts),
            collections=len(run.collections),
            evictions=run.evictions,
            page_calls=run.page_calls,
            faulted_calls=run.faulted_calls,
            faults=len(run.faults) - rereads,
            rereads=rereads,
            compactions_spared=run.compactions_spared,
            result_tokens=run.result_tokens,
            unseen_tokens=run.unseen_tokens,
        )

    @classmethod
    def total(cls, tallies: Sequence[Self]) -> Self:
        return cls(*[sum([getattr(tally, name) for tally in tallies]) for name in cls.__struct_fields__])

    @property
    def dollars(self) -> float:
        return self.uncached + self.read + self.write_5m + self.write_1h + self.output


def ratio(part: float, whole: float, *, of_nothing: float = 0.0) -> float:
    return part / whole if whole else of_nothing
