"""One key of the config, at several values."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from pager.core.errors import UserError
from pager.core.formatting import dollars
from pager.home.config import parse_value
from replay.corpus import Corpus
from replay.measures.conversation import Job
from replay.measures.figures import Figures
from replay.measures.report import Report, replay
from replay.reports import rows, wording
from replay.reports.brief import Brief
from replay.studies import Outcome

_BAR = 24  # characters
_LABEL = 14


class Point(msgspec.Struct):
    name: str
    value: Any
    bill: float
    bill_low: float | None
    bill_high: float | None
    worst_bill: float
    context: float
    fault_rate: float
    unseen: float
    collections: int
    dollars: float | None


class Sweep:
    def __init__(self, job: Job, text: str) -> None:
        name, _, values = text.partition("=")
        self._name, self._values = name.strip(), _values(values)
        if not self._name or not self._values:
            raise UserError(f"--sweep {text!r} needs a name and values. Write it like keep=1,3,8.")
        if len(job.configs) > 1:
            raise UserError("A sweep is of one policy. Give --policy once.")
        configs = [job.configs[0].setting(self._name, value) for value in self._values]
        self._job = replace(job, configs=configs, clairvoyant=False)
        self._labels = [
            value if isinstance(value, str) else msgspec.json.encode(value).decode() for value in self._values
        ]

    def run(self, corpus: Corpus) -> Outcome:
        report = replay(corpus, self._job)
        policies = report.summary.policies
        points = [self._point(value, made) for value, made in zip(self._values, policies, strict=True)]
        for made, label in zip(policies, self._labels, strict=True):
            made.name = f"{self._name}={label}"
        json = msgspec.structs.asdict(report.summary) | {"sweep": points, "conversations": list(rows.rows(report))}
        return Outcome(
            self._brief(report, points), json, points, lambda: self._figures(points), report.summary.warnings
        )

    def _point(self, value: object, made: Figures) -> Point:
        low, high = made.intervals["bill"] or (None, None)
        ratios = made.worst_bill, made.context, made.fault_rate, made.unseen
        dollars = made.dollars.total if made.dollars else None
        return Point(self._name, value, made.bill, low, high, *ratios, made.collections, dollars)

    def _brief(self, report: Report, points: Sequence[Point]) -> Brief:
        best, label = min(zip(points, self._labels, strict=True), key=lambda pair: pair[0].bill)
        headline = f"The bill is lowest at {self._name}={label}: {best.bill:.3f}, with faults at {best.fault_rate:.1%}."
        if len(points) > 1 and all(point.bill == best.bill for point in points):
            headline = f"The bill is {best.bill:.3f} at every value of {self._name}."
        titles = self._name, "bill", "ratio (95%)", "worst", "context", "faults", "collections"
        table = [(label, *_cells(point)) for label, point in zip(self._labels, points, strict=True)]
        notes = wording.assumed(report.summary.assumed_tools)
        return Brief("Sweep", wording.subject(report), headline, titles, table, notes, list(self._bars(points)))

    def _bars(self, points: Sequence[Point]) -> Iterator[str]:
        """A bill's bar runs from 1, the bill without paging."""
        widest = max(abs(1 - point.bill) for point in points) or 1
        most = max(point.fault_rate for point in points) or 1
        width = min(max(map(len, self._labels)), _LABEL)
        yield f"{'':{width}}  {'saved (#) or added (-)':{_BAR + 7}}  calls that fault"
        for label, point in zip(self._labels, points, strict=True):
            saved = ("#" if point.bill < 1 else "-") * round(abs(1 - point.bill) / widest * _BAR)
            faults = "#" * round(point.fault_rate / most * _BAR)
            yield f"{label:{width}.{width}}  {1 - point.bill:6.1%} {saved:{_BAR}}  {point.fault_rate:5.1%} {faults}"

    def _figures(self, points: Sequence[Point]) -> dict[str, object]:
        from pager.reports.charts.plots import over_values

        ratios = {"bill": [point.bill for point in points], "context": [point.context for point in points]}
        faults = {"faults": [point.fault_rate for point in points]}
        return {
            "Bill and context, as shares of those without paging": over_values(self._name, self._labels, ratios),
            "Calls that fault": over_values(self._name, self._labels, faults),
        }


def _values(text: str) -> list[Any]:
    """As a TOML array where they are one, since a list or a quoted string may hold commas."""
    values = parse_value(f"[{text}]")
    if not isinstance(values, list):
        values = [parse_value(value.strip()) for value in text.split(",") if value.strip()]
    return list({repr(value): value for value in values}.values())


def _cells(point: Point) -> tuple[str, ...]:
    spread = f" ({point.bill_low:.2f}-{point.bill_high:.2f})" if point.bill_low != point.bill_high else ""
    ratios = f"{point.bill:.3f}{spread}", f"{point.worst_bill:.2f}", f"{point.context:.2f}"
    return dollars(point.dollars), *ratios, f"{point.fault_rate:.1%}", f"{point.collections:,}"
