"""Each policy's bill against its faults, plotted for the terminal and for the page. Lower left is better."""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import cycle, zip_longest
from string import ascii_letters
from typing import Any

from replay.measures.figures import Figures

_WIDTH, _HEIGHT = 40, 8  # characters
_UNPAGED, _SEVERAL = "+", "*"  # marks
_NO_PAGING = "no paging"


def lines(policies: Sequence[Figures]) -> Iterator[str]:
    """A scatter plot in text, where each policy is a letter. Its key stands beside it."""
    marks = dict(zip([each.name for each in policies], cycle(ascii_letters), strict=False))
    bills = [1.0, *[each.bill for each in policies]]
    top, span = max(bills), max(max(bills) - min(bills), 0.01)
    most = max(0.001, *[each.fault_rate for each in policies])
    grid = [[" "] * _WIDTH for _ in range(_HEIGHT)]
    for mark, fault_rate, bill in [(_UNPAGED, 0.0, 1.0), *[(marks[e.name], e.fault_rate, e.bill) for e in policies]]:
        row, column = grid[round((top - bill) / span * (_HEIGHT - 1))], round(fault_rate / most * (_WIDTH - 1))
        row[column] = mark if row[column] == " " else _SEVERAL
    key = [f"{_UNPAGED} {_NO_PAGING}", *[f"{mark} {name}" for name, mark in marks.items()]]
    if any(_SEVERAL in row for row in grid):
        key.append(f"{_SEVERAL} several")
    labels = [f"{top:.2f}", *[""] * (_HEIGHT - 2), f"{top - span:.2f}"]
    plot = [f"{label:>5} |{''.join(row)}" for label, row in zip(labels, grid, strict=True)]
    plot.append(f"{'':5} +{'-' * _WIDTH}")
    plot.append(f"{'':6} 0%{'calls that fault':^{_WIDTH - 8}}{most:>6.1%}")
    yield f"{'bill':>5}"
    for drawn, named in zip_longest(plot, key, fillvalue=""):
        yield f"{drawn:{_WIDTH + 7}}   {named}".rstrip()


def figure(policies: Sequence[Figures], best: Figures) -> dict[str, Any]:
    """The same as a figure for `pager.reports.charts`, with the 95% intervals. The best policy is a star."""
    unpaged = _dot(_NO_PAGING, 0, 1, "muted", "circle-open")
    dots = []
    for index, each in enumerate(policies):
        dot = _dot(each.name, each.fault_rate, each.bill, f"series-{index}", "star" if each is best else "circle")
        for axis, measure in (("error_x", "fault_rate"), ("error_y", "bill")):
            if interval := each.intervals[measure]:
                value, (low, high) = getattr(each, measure), interval
                dot[axis] = {"array": [high - value], "arrayminus": [value - low], "thickness": 1, "width": 0}
        dots.append(dot)
    across = {"title": {"text": "calls that fault"}, "tickformat": ".1~%"}
    return {"data": [unpaged, *dots], "layout": {"xaxis": across, "yaxis": {"title": {"text": "bill"}}}}


def _dot(name: str, fault_rate: float, bill: float, colour: str, symbol: str) -> dict[str, Any]:
    return {
        "type": "scatter",
        "name": escape(name, quote=False),  # Plotly reads some HTML in its labels
        "x": [fault_rate],
        "y": [bill],
        "mode": "markers",
        "marker": {"symbol": symbol, "size": 14},
        "hovertemplate": "bill %{y:.3f}, faults %{x:.1%}",
        "meta": colour,
    }
