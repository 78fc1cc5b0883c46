"""A row for each conversation and policy, as JSON and as CSV."""

import csv
import json
from collections.abc import Iterable, Iterator
from typing import TextIO

import msgspec

from pager.core.formatting import printable
from replay.measures.cache_check import lifetime_name
from replay.measures.figures import group
from replay.measures.report import Report, policy

_FORMULA = tuple("=+-@")


class Row(msgspec.Struct):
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


def rows(report: Report) -> Iterator[Row]:
    for each in report.conversations:
        for index, tally in enumerate(each.policies):
            alone = group(each.name, [each], policy(index))
            yield Row(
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


def write_json(report: Report, file: TextIO) -> None:
    dump({**msgspec.structs.asdict(report.summary), "conversations": list(rows(report))}, file)


def write_csv(report: Report, file: TextIO) -> None:
    write_rows(Row, rows(report), file)


def write_rows(kind: type[msgspec.Struct], made: Iterable[msgspec.Struct], file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(kind.__struct_fields__)
    writer.writerows(map(_cell, msgspec.structs.astuple(row)) for row in made)


def dump(value: object, file: TextIO) -> None:
    """In ASCII, so that neither the terminal's encoding nor a trace's control characters matter."""
    json.dump(value, file, indent=2, default=msgspec.structs.asdict)
    file.write("\n")


def _cell(value: object) -> object:
    """A name from a trace must not become a formula, or speak to the terminal."""
    if isinstance(value, str):
        return f"'{printable(value)}" if value.lstrip().startswith(_FORMULA) else printable(value)
    return round(value, 6) if isinstance(value, float) else value
