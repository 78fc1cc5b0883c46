"""The rows of a replay, and its JSON. Rows are dataclasses, which pandas and Polars take as they are."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from replay.measures.cache_check import lifetime_name
from replay.measures.figures import group
from replay.measures.items import CallRow, FaultRow
from replay.measures.report import Report, Summary, policy
from replay.reports.tables import Table

type RowKind = Literal["conversations", "projects", "calls", "faults"]


@dataclass(frozen=True, slots=True)
class ConversationRow:
    """One conversation under one policy."""

    conversation: str
    project: str
    kind: str
    model: str
    calls: int
    policy: str
    bill: float
    context: float
    fault_rate: float
    clairvoyant_bill: float | None
    floor_bill: float
    dollars: float | None
    dollars_without: float | None
    dollars_recorded: float | None
    peak_tokens: int
    peak_tokens_without: int
    collections: int
    evictions: int
    faults: int
    compactions: int
    compactions_spared: int
    auto_mode_calls: int
    lifetime: str  # that of most of its calls


@dataclass(frozen=True, slots=True)
class ProjectRow:
    """One project under one policy. Each `low` and `high` is an end of the 95% interval, if there is one."""

    project: str
    policy: str
    conversations: int
    calls: int
    saved: float | None
    bill: float
    bill_low: float | None
    bill_high: float | None
    context: float
    context_low: float | None
    context_high: float | None
    fault_rate: float
    fault_rate_low: float | None
    fault_rate_high: float | None


def conversation_rows(report: Report) -> Iterator[ConversationRow]:
    for each in report.conversations:
        for index, tally in enumerate(each.policies):
            alone = group(each.name, [each], policy(index))
            yield ConversationRow(
                each.name,
                each.project,
                each.kind,
                each.model,
                each.calls,
                report.summary.policies[index].name,
                alone.bill,
                alone.context,
                alone.fault_rate,
                alone.clairvoyant_bill,
                alone.floor_bill,
                tally.dollars if each.priced else None,
                each.unpaged.dollars if each.priced else None,
                each.recorded if each.priced else None,
                tally.peak,
                each.unpaged.peak,
                tally.collections,
                tally.evictions,
                tally.faults,
                each.compactions,
                tally.compactions_spared,
                each.auto_mode_calls,
                lifetime_name(max(each.lifetimes, key=each.lifetimes.__getitem__)),
            )


def project_rows(report: Report) -> Iterator[ProjectRow]:
    for made in report.summary.policies:
        for each in made.projects:
            ends: dict[str, float | None] = {}
            for name, interval in each.intervals.items():
                ends[f"{name}_low"], ends[f"{name}_high"] = interval or (None, None)
            yield ProjectRow(
                each.name,
                made.name,
                each.conversations,
                each.calls,
                each.saved,
                bill=each.bill,
                context=each.context,
                fault_rate=each.fault_rate,
                **ends,
            )


def table(report: Report, kind: RowKind) -> Table:
    match kind:
        case "conversations":
            return Table.of(ConversationRow, conversation_rows(report))
        case "projects":
            return Table.of(ProjectRow, project_rows(report))
        case "calls":
            return Table.of(CallRow, report.call_rows)
        case "faults":
            return Table.of(FaultRow, report.fault_rows)


def document(summary: Summary, conversations: Iterable[ConversationRow]) -> dict[str, object]:
    """What `--json` prints. A bound that was not asked for has all its keys too, so that a reader finds them."""
    made = msgspec.to_builtins({key: getattr(summary, key) for key in Summary.__struct_fields__})
    if summary.bounds.clairvoyant is None:
        made["bounds"]["clairvoyant"] = _without_numbers(made["bounds"]["floor"]) | {"name": "clairvoyant"}
    return {**made, "conversations": list(conversations)}


def _without_numbers(value: Any) -> Any:
    """The same keys, lists and names, with None for each number and each interval."""
    match value:
        case dict():
            return {key: _without_numbers(each) for key, each in value.items()}
        case list():
            return [_without_numbers(each) for each in value]
        case str():
            return value
    return None
