"""Replays that answer one question: a sweep over a setting, or a paper's figures beside ours."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from replay.reports import rows
from replay.reports.brief import Brief


@dataclass(frozen=True)
class Outcome:
    brief: Brief
    json: Mapping[str, object]
    rows: Sequence[msgspec.Struct]
    figures: Callable[[], Mapping[str, object]]  # Plotly is slow to import
    warnings: dict[str, int]


def present(outcome: Outcome, *, as_json: bool, as_csv: bool, page: Path | None) -> None:
    if as_json:
        rows.dump(outcome.json, sys.stdout)
    elif as_csv:
        rows.write_rows(type(outcome.rows[0]), outcome.rows, sys.stdout)
    else:
        outcome.brief.show()
    if page:
        outcome.brief.write(page, outcome.figures())
