"""The demo's one screen. It reads the same without colour, and falls back on ASCII."""

from collections.abc import Iterator
from statistics import fmean

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from pager.core.formatting import dollars
from replay.demo.model import RECALL, Fault
from replay.demo.play import Run

_MAX_WIDTH = 120
_CHART_ROWS = 8
_AXIS_WIDTH = 8
_LEDGER_LINES = 3
_PAGED, _UNPAGED = "cyan", "dim"


def show(console: Console, model: str, without: Run, paged: Run) -> None:
    width = min(console.width, _MAX_WIDTH)
    fault = next((fault for fault in paged.faults if fault.served and fault.line), None)
    sections = [
        _chart(without.contexts, paged.contexts, width, console.options.ascii_only),
        *([_ledger(fault), _fault(fault)] if fault else []),
        _bills(model, without, paged),
    ]
    for section in sections:
        console.print()
        for part in section:
            if isinstance(part, Text):
                part = _fit(part, width, console.encoding)
            console.print(part, crop=True)


def _chart(without: list[int], paged: list[int], width: int, ascii_only: bool) -> Iterator[Text]:
    solid, shaded, tick, edge = "#.+|" if ascii_only else "█░┤│"
    yield _heading("Context", "tokens per call:  ", (solid, _PAGED), " with paging  ", (shaded, _UNPAGED), " without")
    columns = max(width - _AXIS_WIDTH, 2)
    samples = [round(column * (len(paged) - 1) / (columns - 1)) for column in range(columns)]
    step = max(*without, *paged) / _CHART_ROWS
    for row in range(_CHART_ROWS, 0, -1):
        label = f"{row * step / 1000:5.0f}k {tick}" if row % 2 == 0 else edge
        line, level = Text(label.rjust(_AXIS_WIDTH)), (row - 0.5) * step
        for call in samples:
            if paged[call] >= level:
                line.append(solid, _PAGED)
            else:
                line.append(shaded if without[call] >= level else " ", _UNPAGED)
        yield line
    yield Text(" " * _AXIS_WIDTH + "call 1" + f"call {len(paged)}".rjust(columns - len("call 1")), "dim")


def _ledger(fault: Fault) -> Iterator[Text]:
    yield _heading("Out", f"what the API got in place of old results: {_LEDGER_LINES} of {len(fault.ledger)} lines")
    start = max(0, min(fault.ledger.index(fault.line) - 1, len(fault.ledger) - _LEDGER_LINES))
    for line in fault.ledger[start : start + _LEDGER_LINES]:
        yield Text(f"> {line}", _PAGED) if line == fault.line else Text(f"  {line}")


def _fault(fault: Fault) -> Iterator[Text]:
    yield _heading("Fault", f"at call {fault.call} the model must edit {fault.file}, which is paged out")
    yield Text.assemble(("  model  ", "dim"), f'{RECALL} {{"page": ', (f'"{fault.input["page"]}"', _PAGED), "}")
    yield Text.assemble(("  agent  ", "dim"), "Error: No such tool available")
    lines = fault.answer.splitlines()
    yield Text.assemble(
        ("  pager  ", "dim"), f"replaces that error with the page ({len(lines)} lines), and the edit goes on:"
    )
    yield Text(f"         {lines[0]}", _PAGED)


def _bills(model: str, without: Run, paged: Run) -> Iterator[RenderableType]:
    yield _heading("Bill", f"simulated, at {model}'s list prices")
    table = Table(box=None, header_style="dim", padding=(0, 0, 0, 2))
    table.add_column(overflow="fold")
    for title in ("requests", "mean context", "cache reads", "cache writes", "bill"):
        table.add_column(title, justify="right", overflow="fold")
    for name, run, style in (("without", without, ""), ("with paging", paged, _PAGED)):
        table.add_row(
            name,
            str(len(run.usages)),
            f"{fmean(run.contexts):,.0f}",
            f"{sum(usage.read for usage in run.usages):,}",
            f"{sum(usage.write_5m + usage.write_1h for usage in run.usages):,}",
            dollars(run.cost),
            style=style,
        )
    yield table
    context, bill = _change(sum(without.contexts), sum(paged.contexts)), _change(without.cost, paged.cost)
    yield Text(f"  Context {context}, bill {bill}, net of rewrites and {len(paged.faults)} recalls.", "bold")
    if paged.blind_edits:
        yield Text(f"  Edits whose text no recall brought back: {paged.blind_edits}.", "red")
    yield Text("  The model is scripted, so this says nothing about task quality.", "dim")


def _heading(title: str, *about: str | tuple[str, str]) -> Text:
    return Text.assemble((title.ljust(9), "bold"), *about)


def _change(before: float, after: float) -> str:
    return f"{abs(after / before - 1):.0%} {'lower' if after <= before else 'higher'}"


def _fit(line: Text, width: int, encoding: str) -> Text:
    """On one line, and in characters that the terminal has."""
    line.plain = line.plain.expandtabs(1).encode(encoding, "replace").decode(encoding)
    if line.cell_len > width:
        line.truncate(width - 3)
        line.append("...", "dim")
    return line
