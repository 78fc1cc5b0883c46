"""A replay on one screen of 80 by 24. It reads the same without colour."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from pager.core.formatting import printable
from replay.measures.report import Report
from replay.reports import wording

HEIGHT = 24
_TOPIC_WIDTH = 9


def show(console: Console, report: Report) -> None:
    summary = report.summary
    ways = table(wording.WAYS, wording.ways(report))
    for row in ways.rows[1 : 1 + len(summary.policies)]:
        row.style = "cyan"
    tables = [ways]
    if len(groups := wording.groups(summary)) > 1:
        tables.append(table(("Who gains", *wording.GROUPS[1:]), groups))
    findings = list(wording.findings(summary))
    # The subject, the headline and the caveat are the three.
    spare = HEIGHT - 3 - sum([1 + each.row_count for each in tables]) - len(findings)
    has_room = spare >= 2  # for the blank lines
    if spare < 0:
        findings = [(topic, finding) for topic, finding in findings if topic != wording.BY_AGE]
    line(console, "Replay", wording.subject(report))
    console.print(Text(wording.headline(summary), "bold"))
    if has_room:
        console.print()
    for each in tables:
        console.print(each)
    if has_room:
        console.print()
    for topic, finding in findings:
        line(console, topic, finding)
    console.print(Text(wording.CAVEAT, "dim"))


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
