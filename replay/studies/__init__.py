"""What `ctxpager replay` answers with: a comparison of policies, a sweep, or a paper's figures beside ours."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from replay.measures.report import Report
from replay.reports import page, rows, screen
from replay.reports.tables import Table


@dataclass(frozen=True)
class Outcome:
    """An answer, in each of the forms in which it can be asked for."""

    json: Mapping[str, object]
    table: Table
    warnings: dict[str, int]
    show: Callable[[], None]  # on the terminal
    write: Callable[[Path], None]  # as a page


def comparison(report: Report) -> Outcome:
    """The answer of a plain replay, of one policy or several."""
    json, table = rows.document(report.summary, rows.conversation_rows(report)), rows.table(report, "conversations")
    return Outcome(json, table, report.summary.warnings, partial(screen.show, report), partial(page.write, report))
