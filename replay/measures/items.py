"""A run item by item: a row for each call and for each fault. The fields are defined in docs/reference.md.

Rows are dataclasses, which pandas and Polars take as they are. Calls are counted from 1, as `audit` counts them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import astuple

from pager.core.cache import Usage
from replay.measures.cache_check import lifetime_name
from replay.simulation.runs import Charge, Run
from replay.simulation.script import Script
from traces.trace import Trace


@dataclass(frozen=True, slots=True)
class CallRow:
    """One recorded call under one policy, with the round trips that paging put before it."""

    conversation: str
    project: str
    policy: str
    call: int
    time: float | None
    model: str
    lifetime: str
    auto_mode: bool
    tokens: int
    tokens_without: int
    dollars: float | None
    dollars_without: float | None
    uncached: int  # this and the next four are the tokens billed
    read: int
    write_5m: int
    write_1h: int
    output: int
    round_trips: int
    faults: int
    collection: str | None  # the reason for it
    evictions: int
    pages_out: int


@dataclass(frozen=True, slots=True)
class FaultRow:
    """One page that a reply needed while it was out. Where no page held the text, a search was made instead."""

    conversation: str
    project: str
    policy: str
    call: int
    needed: str  # the first of the names and lines
    needs: int  # how many there were
    page: str | None
    tool: str | None
    target: str | None
    tokens: int | None
    age: int | None  # in calls


def call_rows(trace: Trace, script: Script, policy: str, run: Run, unpaged: Run) -> Iterator[CallRow]:
    charges, charges_without = _by_call(run), _by_call(unpaged)
    faults = Counter([fault.call for fault in run.faults if not fault.repeat])
    reasons, evictions = {each.call: each.reason for each in run.collections}, Counter[int]()
    for collection in run.collections:
        evictions[collection.call] += collection.pages
    for call, tokens, tokens_without in zip(charges, run.contexts, unpaged.contexts, strict=True):
        scene = script.scenes[call]
        is_priced = not script.models[scene.model].assumed
        requests = [charge.usage for charge in charges[call] if charge.usage]
        usage = Usage(*[round(part * script.scale) for part in astuple(sum(requests, Usage()))])
        yield CallRow(
            trace.name,
            trace.project,
            policy,
            call + 1,
            time=scene.time or None,
            model=scene.model,
            lifetime=lifetime_name(scene.ttl),
            auto_mode=scene.auto_mode,
            tokens=tokens,
            tokens_without=tokens_without,
            dollars=sum([charge.dollars for charge in charges[call]]) if is_priced else None,
            dollars_without=sum([charge.dollars for charge in charges_without[call]]) if is_priced else None,
            uncached=usage.uncached,
            read=usage.read,
            write_5m=usage.write_5m,
            write_1h=usage.write_1h,
            output=usage.output,
            round_trips=len(requests) - 1,
            faults=faults[call],
            collection=reasons.get(call),
            evictions=evictions[call],
            pages_out=run.pages_out.get(call, 0),
        )


def fault_rows(trace: Trace, script: Script, policy: str, run: Run) -> Iterator[FaultRow]:
    for fault in run.faults:
        if fault.repeat:
            continue
        yield FaultRow(
            trace.name,
            trace.project,
            policy,
            fault.call + 1,
            needed=fault.needed[0],
            needs=len(fault.needed),
            page=fault.page or None,
            tool=fault.tool or None,
            target=fault.target or None,
            tokens=round(fault.tokens * script.scale) if fault.page else None,
            age=fault.age if fault.page else None,
        )


def _by_call(run: Run) -> dict[int, list[Charge]]:
    charges = defaultdict(list)
    for charge in run.charges:
        charges[charge.call].append(charge)
    return charges
