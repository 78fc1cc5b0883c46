"""Each chart, as the JSON of a Plotly figure. Colours are the variables of charts.css, so they follow the theme."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

from plotly import graph_objects as go

type Figure = dict[str, Any]

_DAY = 86_400_000  # on an axis of dates


class Point(NamedTuple):
    label: str
    context: float
    fault_rate: float


def context_over_time(
    paged: Sequence[int], without: Sequence[int | None], collections: Mapping[int, str], faults: Mapping[int, str]
) -> Figure:
    """Tokens at each call. The marks are notes by index into `paged`."""

    def line(name: str, tokens: Sequence[int | None], colour: str) -> go.Scatter:
        return go.Scatter(
            name=name, x0=1, dx=1, y=list(tokens), mode="lines", meta=colour, fill="tozeroy", connectgaps=True
        )

    def marks(name: str, notes: Mapping[int, str], colour: str, symbol: str) -> go.Scatter:
        return go.Scatter(
            name=name,
            x=[call + 1 for call in notes],
            y=[paged[call] for call in notes],
            text=[_text(note) for note in notes.values()],
            hovertemplate="%{text}",
            mode="markers",
            marker={"symbol": symbol, "size": 9},
            meta=colour,
        )

    traces = [
        line("without paging", without, "muted"),
        line("with paging", paged, "series-0"),
        marks("collection", collections, "series-2", "triangle-down"),
        marks("fault", faults, "fault", "x"),
    ]
    return _figure(traces, {"title": "call"}, {"title": "tokens", "rangemode": "tozero"}, hovermode="x unified")


def savings_by_day(saved: Mapping[str, float], *, dollars: bool) -> Figure:
    """By ISO date. Without `dollars` the savings are shares of each day's bill."""
    shown = "$,.2f" if dollars else ".0%"
    gains, losses = ({day: size for day, size in saved.items() if (size < 0) == lost} for lost in (False, True))
    traces = [
        go.Bar(name=name, x=list(days), y=list(days.values()), width=0.8 * _DAY, meta=colour, showlegend=True)
        for name, days, colour in (("saved each day", gains, "series-0"), ("lost", losses, "fault"))
    ]
    across = {"type": "date", "showgrid": False, "tickformat": "%b %e", "hoverformat": "%Y-%m-%d"}
    ticks = {"dtick": _DAY} if len(saved) == 1 else {}
    return _figure(traces, across | ticks, {"tickformat": shown}, barmode="overlay")


def bill_by_part(bills: Sequence[tuple[str, Mapping[str, float]]], *, dollars: bool = True) -> Figure:
    """A bar for each bill. Without `dollars` the parts are shares."""
    parts = [part for part in bills[0][1] if any(bill[part] for _, bill in bills)]
    shown = "$,.2f" if dollars else ".1%"
    traces = [
        go.Bar(
            name=part,
            x=[bill[part] for _, bill in bills],
            orientation="h",
            hovertemplate=f"%{{x:{shown}}}",
            meta=f"series-{index}",
        )
        for index, part in enumerate(parts)
    ]
    names = {"tickvals": list(range(len(bills))), "ticktext": [_text(name) for name, _ in bills]}
    across = {"tickformat": "$,~f" if dollars else ".0%"}
    return _figure(traces, across, {**names, "autorange": "reversed", "showgrid": False}, barmode="stack")


def faults_against_context(series: Sequence[tuple[Point, Sequence[Point]]]) -> Figure:
    """For each policy, its total and its conversations."""

    def dots(name: str, points: Sequence[Point], index: int, marker: dict[str, Any], *, listed: bool) -> go.Scatter:
        return go.Scatter(
            name=_text(name),
            legendgroup=str(index),
            showlegend=listed,
            x=[point.context for point in points],
            y=[point.fault_rate for point in points],
            text=[_text(point.label) for point in points],
            hovertemplate="%{text}<br>context %{x:.0%}, faults %{y:.1%}",
            mode="markers",
            marker=marker,
            meta=f"series-{index}",
        )

    small, large = {"size": 6, "opacity": 0.45}, {"size": 15, "symbol": "diamond"}
    traces = [dots(total.label, points, index, small, listed=False) for index, (total, points) in enumerate(series)]
    traces += [dots(total.label, [total], index, large, listed=True) for index, (total, _) in enumerate(series)]
    across = {"title": "context kept", "tickformat": ".0%"}
    return _figure(traces, across, {"title": "calls that fault", "tickformat": ".1~%", "rangemode": "tozero"})


def reuse_distances(needs: Mapping[int, int], faults: Mapping[int, int]) -> Figure:
    """Both count pages by the least age of their class: 1, 2, 4, 8 and so on."""
    ages = [1 << power for power in range(max([*needs, *faults], default=1).bit_length())]
    labels = [f"{age}-{2 * age - 1}" if age > 1 else "1" for age in ages]
    traces = [
        go.Bar(name=name, x=labels, y=[counts.get(age, 0) for age in ages], meta=colour)
        for name, counts, colour in (("needed", needs, "series-0"), ("faulted", faults, "fault"))
    ]
    across = {"title": "calls since the page was made", "type": "category", "showgrid": False}
    return _figure(traces, across, {"title": "pages"}, hovermode="x unified")


def over_values(name: str, values: Sequence[str], series: Mapping[str, Sequence[float]]) -> Figure:
    """Shares or ratios, at each value of a setting."""
    labels = [_text(value) for value in values]
    traces = [
        go.Scatter(name=label, x=labels, y=list(ratios), mode="lines+markers", meta=f"series-{index}")
        for index, (label, ratios) in enumerate(series.items())
    ]
    return _figure(traces, {"title": _text(name), "type": "category"}, {"tickformat": ".1~%"}, hovermode="x unified")


def bill_against_faults(
    trials: Sequence[tuple[str, float, float]], marked: Sequence[tuple[str, float, float]], limit: float
) -> Figure:
    """Each point is a label, a fault rate and a bill. `limit` is a fault rate."""

    def dots(name: str, points: Sequence[tuple[str, float, float]], colour: str, size: int) -> go.Scatter:
        labels, faults, bills = ([point[index] for point in points] for index in range(3))
        return go.Scatter(
            name=name,
            x=faults,
            y=bills,
            text=[_text(str(label)).replace(", ", "<br>") for label in labels],
            hovertemplate="%{text}<br>bill %{y:.3f}, faults %{x:.1%}<extra></extra>",
            mode="markers",
            marker={"size": size},
            meta=colour,
        )

    traces = [dots("trials", trials, "muted", 6)] if trials else []
    traces += [dots(point[0], [point], f"series-{index}", 13) for index, point in enumerate(marked)]
    bills = [bill for *_, bill in (*trials, *marked)]
    ends = [min(bills) - 0.005, max(bills) + 0.005]
    traces.append(go.Scatter(name="limit", x=[limit, limit], y=ends, mode="lines", hoverinfo="skip", meta="fault"))
    most = max(limit, 0.001, *[faults for _, faults, _ in (*trials, *marked)])
    across = {"title": "calls that fault", "tickformat": ".2~%", "range": [-0.03 * most, 1.1 * most]}
    return _figure(traces, across, {"title": "bill"})


def _figure(traces: Sequence[Any], across: dict[str, Any], up: dict[str, Any], **layout: Any) -> Figure:
    layout = go.Layout(xaxis=across, yaxis=up, **layout).to_plotly_json()
    return {"data": [trace.to_plotly_json() for trace in traces], "layout": layout}


def _text(text: str) -> str:
    """Plotly reads some HTML in its labels, links among it."""
    return escape(text, quote=False)
