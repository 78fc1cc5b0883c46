"""What comes of playing one script in one way. Calls are counted from 0, as in the trace."""

from collections.abc import Iterable, Sequence

import msgspec

from pager.core.cache import Usage


class Bill(msgspec.Struct):
    """In dollars."""

    uncached: float = 0.0
    read: float = 0.0
    write_5m: float = 0.0
    write_1h: float = 0.0
    output: float = 0.0

    @property
    def total(self) -> float:
        return self.uncached + self.read + self.write_5m + self.write_1h + self.output

    def add(self, costs: Iterable[float]) -> None:
        uncached, read, write_5m, write_1h, output = costs
        self.uncached += uncached
        self.read += read
        self.write_5m += write_5m
        self.write_1h += write_1h
        self.output += output


class Charge(msgspec.Struct, frozen=True, gc=False):
    """What one request cost, or one further pass of the server."""

    call: int
    dollars: float
    usage: Usage | None  # of a request, in the script's sizes


class Collection(msgspec.Struct, frozen=True):
    call: int
    reason: str
    pages: int


class Fault(msgspec.Struct, frozen=True):
    """One page that a reply needed while it was out."""

    call: int
    tool: str
    age: int  # calls since the page was made
    tokens: int
    repeat: bool = False  # the recorded call reads again a file whose reading is out, and needs no recall
    needed: tuple[str, ...] = ()  # the names and lines for which it was recalled
    page: str = ""  # its handle; empty where no page held them, so that they were searched for
    target: str = ""  # the page's file, command or pattern


class Run(msgspec.Struct):
    bill: Bill = msgspec.field(default_factory=Bill)
    charges: list[Charge] = []  # the same bill, item by item
    recalls: float = 0.0  # the dollars of the bill that went on the round trips and pages of recalls
    contexts: list[int] = []  # tokens, for each billed call
    cached: int = 0  # of all those, the ones that were read from the cache
    collections: list[Collection] = []
    faults: list[Fault] = []
    evictions: int = 0  # each page counts once
    pages_out: dict[int, int] = {}  # by call
    result_tokens: int = 0
    unseen_tokens: int = 0  # of those, the ones that were cut before the model first saw them
    failures: dict[str, int] = {}  # the calls at which the engine reported each
    compactions: int = 0
    compactions_spared: int = 0

    def charge(self, call: int, costs: Sequence[float], usage: Usage | None = None) -> None:
        self.bill.add(costs)
        self.charges.append(Charge(call, sum(costs), usage))

    @property
    def page_calls(self) -> int:
        """Each page counts again at every call for which it is out."""
        return sum(self.pages_out.values())

    @property
    def faulted_calls(self) -> int:
        return len({fault.call for fault in self.faults if not fault.repeat})
