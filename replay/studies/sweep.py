"""One policy at several values of a key of the config, or at every combination of those of several keys."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from html import escape
from itertools import product
from typing import Any

import msgspec

from pager.core.errors import UserError
from pager.core.formatting import dollars
from pager.home.config import Config, parse_value
from replay.contenders import Contender
from replay.measures.conversation import Job
from replay.measures.figures import Figures
from replay.measures.report import Report
from replay.reports import rows, wording
from replay.reports.brief import Brief
from replay.reports.tables import Table
from replay.studies import Outcome

type Cell = dict[str, Any]
"""One combination: the value of each key that is swept, in the order of the flags."""

_BAR = 24  # characters
_LABEL = 14
_CHOOSING = ("preset", "policy")  # they decide which parameters there are


class Point(msgspec.Struct):
    """The figures of one cell. In a grid, `name` joins the keys with commas, and `value` lists their values."""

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
    """Turns a job of one policy into one with a policy for each cell, and presents the report of that."""

    def __init__(self, job: Job, texts: Sequence[str]) -> None:
        axes = [_axis(text) for text in texts]
        if len(job.contenders) > 1:
            raise UserError("A sweep is of one policy. Give --policy once.")
        self._names = [name for name, _ in axes]
        combinations = product(*[values for _, values in axes])
        self._cells: list[Cell] = [dict(zip(self._names, values, strict=True)) for values in combinations]
        configs = [_configured(job.contenders[0].config, cell) for cell in self._cells]
        self._keys = [configs[0].key(name) for name in self._names]
        if twice := [key for key in self._keys if self._keys.count(key) > 1]:
            raise UserError(f"`{twice[0]}` is swept twice. Give all its values to one --sweep.")
        self.job = replace(job, contenders=list(map(Contender, map(_title, self._cells), configs)))

    def outcome(self, report: Report) -> Outcome:
        points = list(map(self._point, self._cells, report.summary.policies))
        json = rows.document(report.summary, rows.conversation_rows(report)) | {"sweep": points}
        table, brief, warnings = self._table(points), self._brief(report, points), report.summary.warnings
        return Outcome(json, table, warnings, brief.show, lambda path: brief.write(path, self._figures(points)))

    def _point(self, cell: Cell, made: Figures) -> Point:
        value = list(cell.values()) if len(cell) > 1 else cell[self._names[0]]
        low, high = made.intervals["bill"] or (None, None)
        ratios = made.worst_bill, made.context, made.fault_rate, made.unseen
        dollars = made.dollars.total if made.dollars else None
        return Point(",".join(cell), value, made.bill, low, high, *ratios, made.collections, dollars)

    def _table(self, points: Sequence[Point]) -> Table:
        """With a column for each key, under its full name."""
        plain = Table.of(Point, points)
        swept = [dict(zip(self._keys, cell.values(), strict=True)) for cell in self._cells]
        wide = [{**row, **values} for row, values in zip(plain.rows, swept, strict=True)]
        return Table([*plain.columns, *self._keys], wide)

    def _brief(self, report: Report, points: Sequence[Point]) -> Brief:
        best = report.best
        headline = f"The bill is lowest at {best.name}: {best.bill:.3f}, with faults at {best.fault_rate:.1%}."
        if len(points) > 1 and all(point.bill == best.bill for point in points):
            headline = f"The bill is {best.bill:.3f} at every value of {' and '.join(self._names)}."
        titles = *self._names, "bill", "ratio (95%)", "worst", "context", "faults", "collections"
        table = [(*map(_label, cell.values()), *_texts(point)) for cell, point in zip(self._cells, points, strict=True)]
        notes = wording.assumed(report.summary.assumed_tools, self.job.setting.client)
        return Brief("Sweep", wording.subject(report), headline, titles, table, notes, list(self._bars(points)))

    def _bars(self, points: Sequence[Point]) -> Iterator[str]:
        """A bill's bar runs from 1, the bill without paging."""
        labels = [", ".join(map(_label, cell.values())) for cell in self._cells]
        widest = max(abs(1 - point.bill) for point in points) or 1
        most = max(point.fault_rate for point in points) or 1
        width = min(max(map(len, labels)), _LABEL)
        yield f"{'':{width}}  {'saved (#) or added (-)':{_BAR + 7}}  calls that fault"
        for label, point in zip(labels, points, strict=True):
            saved = ("#" if point.bill < 1 else "-") * round(abs(1 - point.bill) / widest * _BAR)
            faults = "#" * round(point.fault_rate / most * _BAR)
            yield f"{label:{width}.{width}}  {1 - point.bill:6.1%} {saved:{_BAR}}  {point.fault_rate:5.1%} {faults}"

    def _figures(self, points: Sequence[Point]) -> dict[str, object]:
        """Over the values of the first key. A grid has a line for each combination of the other keys."""
        from pager.reports.charts.plots import over_values

        first, *others = self._names
        lines = defaultdict(list)
        for cell, point in zip(self._cells, points, strict=True):
            lines[escape(_title({name: cell[name] for name in others}), quote=False)].append(point)
        labels = [_label(cell[first]) for cell in self._cells[:: len(lines)]]

        def series(measure: str) -> dict[str, list[float]]:
            return {name or measure: [getattr(point, measure) for point in line] for name, line in lines.items()}

        return {
            "The bill, as a share of that without paging": over_values(first, labels, series("bill")),
            "Calls that fault": over_values(first, labels, series("fault_rate")),
            "The context, as a share of that without paging": over_values(first, labels, series("context")),
        }


def _axis(text: str) -> tuple[str, list[Any]]:
    name, _, listed = text.partition("=")
    if not name.strip() or not (values := _values(listed)):
        raise UserError(f"--sweep {text!r} needs a name and values. Write it like keep=1,3,8.")
    return name.strip(), values


def _configured(config: Config, cell: Cell) -> Config:
    for name in sorted(cell, key=lambda name: name not in _CHOOSING):
        config = config.setting(name, cell[name])
    return config


def _title(cell: Cell) -> str:
    return ",".join([f"{name}={_label(value)}" for name, value in cell.items()])


def _label(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _values(text: str) -> list[Any]:
    """As a TOML array where they are one, since a list or a quoted string may hold commas."""
    values = parse_value(f"[{text}]")
    if not isinstance(values, list):
        values = [parse_value(value.strip()) for value in text.split(",") if value.strip()]
    return list({repr(value): value for value in values}.values())


def _texts(point: Point) -> tuple[str, ...]:
    spread = f" ({point.bill_low:.2f}-{point.bill_high:.2f})" if point.bill_low != point.bill_high else ""
    ratios = f"{point.bill:.3f}{spread}", f"{point.worst_bill:.2f}", f"{point.context:.2f}"
    return dollars(point.dollars), *ratios, f"{point.fault_rate:.1%}", f"{point.collections:,}"
