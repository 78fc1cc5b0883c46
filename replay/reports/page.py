"""A replay as one page that holds all it needs. It names conversations, projects and tools, and quotes nothing."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pager.cli.output import say
from pager.core.errors import UserError
from pager.core.formatting import count
from pager.home.folder import expanded, write_private
from replay.measures.conversation import Measured
from replay.measures.figures import costs, group
from replay.measures.report import Report
from replay.reports import tradeoff, wording
from replay.reports.rows import conversation_rows
from replay.simulation.runs import Run

_TEMPLATE = Path(__file__).with_name("page.html")
_OPENING = b"<!doctype html>"
_PARTS = {
    "read": "cache reads",
    "write_1h": "1-hour writes",
    "write_5m": "5-minute writes",
    "output": "output",
    "uncached": "uncached input",
}
_LISTED = 2000  # conversations in the table and as dots; a browser is slow with many more


def check_target(path: Path) -> Path:
    """Before the work is done. `--html TRACE`, with the page's name forgotten, must not cost the user a trace."""
    path = expanded(path).resolve()
    try:
        if path.exists() and not (path.is_file() and _may_replace(path)):
            raise UserError(f"{path} exists and is no web page, so it is left alone. Give --html a new file's name.")
        if not path.parent.is_dir():
            raise UserError(f"There is no folder {path.parent} to write the page in. Make it, or name another.")
    except OSError as error:
        raise _unwritable(path, error) from error
    return path


def write(report: Report, path: Path) -> None:
    save(render(report), path)


def save(text: str, path: Path) -> None:
    try:
        write_private(path, text.encode(errors="replace"))
    except OSError as error:
        raise _unwritable(path, error) from error
    say(f"The page is {path}")


def fill(path: Path, **values: object) -> str:
    """The template at `path`, which is also given the charts' `style` and `script`."""
    from jinja2 import Environment, StrictUndefined

    from pager.reports import charts

    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(path.read_text("utf-8"))
    return template.render(values, style=charts.style(), script=charts.script())


def render(report: Report) -> str:
    summary = report.summary
    largest = sorted(report.conversations, key=lambda each: -each.unpaged.context)[:_LISTED]
    listed = Report(summary, largest, report.timelines)
    return fill(
        _TEMPLATE,
        report=report,
        summary=summary,
        wording=wording,
        count=count,
        best=report.best,
        rows=conversation_rows(listed),
        unlisted=len(report.conversations) - len(largest),
        figures=dict(_figures(report, listed)),
    )


def _figures(report: Report, listed: Report) -> Iterator[tuple[str, object]]:
    from pager.reports.charts import plots

    summary, priced = report.summary, report.summary.bounds.unpaged.dollars is not None
    bills = [(way.name, costs(report.conversations, pick)) for way, pick in report.ways]
    unit = 1 if priced else bills[0][1].total
    parts = [(name, {label: getattr(bill, part) / unit for part, label in _PARTS.items()}) for name, bill in bills]
    yield "bill", plots.bill_by_part(parts, dollars=priced)
    if len(summary.policies) > 1:
        yield "tradeoff", tradeoff.figure(summary.policies, report.best)
    series = []
    for way, pick in report.ways[1:-1]:
        alone = [group(each.name, [each], pick) for each in listed.conversations]
        points = [plots.Point(each.name, each.context, each.fault_rate) for each in alone]
        series.append((plots.Point(way.name, way.context, way.fault_rate), points))
    yield "faults", plots.faults_against_context(series)
    yield "reuse", plots.reuse_distances(summary.reuse_distances, report.best.faults.by_age)
    yield "timelines", [_timeline(each, each.runs[summary.best_index]) for each in report.timelines]


def _timeline(measured: Measured, run: Run) -> object:
    """One conversation's context, with collections and faults marked at their places among the billed calls."""
    from pager.reports.charts import plots

    places = {call: place for place, call in enumerate(measured.billed)}
    tools = defaultdict(list)
    for fault in run.faults:
        if not fault.repeat:
            tools[places[fault.call]].append(f"{fault.tool}, {fault.age} calls old" if fault.tool else "a search")
    collections = {places[each.call]: f"{count(each.pages, 'page')} ({each.reason})" for each in run.collections}
    faults = {call: "; ".join(names) for call, names in tools.items()}
    return plots.context_over_time(run.contexts, measured.unpaged.contexts, collections, faults)


def _may_replace(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() in (".html", ".htm") or file.read(len(_OPENING)).lower() in (b"", _OPENING)


def _unwritable(path: Path, error: OSError) -> UserError:
    return UserError(f"Can't write the page {path}: {error.strerror}. Give --html another file.")
