"""A replay on the terminal, where that of one policy fits 80 by 24. It reads the same without colour."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from pager.core.formatting import printable
from replay.measures.report import Report
from replay.reports import tradeoff, wording

HEIGHT = 24
_TOPIC_WIDTH = 9


def show(report: Report) -> None:
    console = Console(highlight=False)
    line(console, "Replay", wording.subject(report))
    console.print(Text(printable(wording.headline(report.summary)), "bold"))
    if len(report.summary.policies) == 1:
        _show_one(console, report)
    else:
        _show_several(console, report)
    console.print(Text(wording.CAVEAT, "dim"))


def _show_one(console: Console, report: Report) -> None:
    tables = [_ways(report), *_who_gains(report)]
    findings = wording.findings(report.summary, report.best)
    # The subject, the headline and the caveat are the three.
    room = HEIGHT - 3 - sum([1 + each.row_count for each in tables])
    for dispensable in (wording.BY_AGE, wording.BY_PROJECT):
        if len(findings) > room:
            findings = [(topic, finding) for topic, finding in findings if topic != dispensable]
    has_room = room - len(findings) >= 2  # for the blank lines
    if has_room:
        console.print()
    for each in tables:
        console.print(each)
    if has_room:
        console.print()
    for topic, finding in findings:
        line(console, topic, finding)


def _show_several(console: Console, report: Report) -> None:
    summary, best = report.summary, report.best
    console.print(Text(printable(wording.price_in_faults(summary))), end="\n\n")
    console.print(_ways(report))
    console.print()
    for text in tradeoff.lines(summary.policies):
        console.print(Text(printable(text)), no_wrap=True, overflow="crop")
    console.print(Text(f"\nUnder {printable(best.name)}", "bold cyan"))
    for each in _who_gains(report):
        console.print(each)
    for topic, finding in wording.consequences(summary, best):
        line(console, topic, finding)
    console.print(Text("\nUnder every policy", "bold cyan"))
    for topic, finding in wording.in_common(summary):
        line(console, topic, finding)


def _ways(report: Report) -> Table:
    ways = table(wording.WAYS, wording.ways(report))
    for row in ways.rows[1 : 1 + len(report.summary.policies)]:
        row.style = "cyan"
    return ways


def _who_gains(report: Report) -> list[Table]:
    """The table, if there are groups to compare."""
    groups = wording.groups(report.best)
    return [table(("Who gains", *wording.GROUPS[1:]), groups)] if len(groups) > 1 else []


def line(console: Console, topic: str, text: str) -> None:
    console.print(Text.assemble((topic.ljust(_TOPIC_WIDTH), "bold"), printable(text)))


def table(titles: Sequence[str], rows: Iterable[Sequence[str]], *, words: int = 1) -> Table:
    """The first `words` columns are text, and the rest figures."""
    made = Table(box=None, header_style="bold", pad_edge=False)
    for index, title in enumerate(titles):
        made.add_column(title, justify="left" if index < words else "right", overflow="fold")
    for row in rows:
        made.add_row(*[Text(printable(cell)) for cell in row])
    return made
