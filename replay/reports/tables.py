"""Figures for other programs: rows as CSV or JSON Lines, and a whole report as JSON."""

import csv
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self, TextIO

import msgspec

from pager.core.formatting import printable

_FORMULA = tuple("=+-@")


@dataclass(frozen=True)
class Table:
    """Rows, and the names of their columns, which a table without rows has too."""

    columns: Sequence[str]
    rows: Iterable[Mapping[str, object]]

    @classmethod
    def of[T](cls, kind: type[T], rows: Iterable[T]) -> Self:
        """From dataclasses or structs."""
        return cls(list(kind.__annotations__), map(msgspec.to_builtins, rows))

    def write_csv(self, file: TextIO) -> None:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(self.columns)
        writer.writerows([_cell(row[column]) for column in self.columns] for row in self.rows)

    def write_json_lines(self, file: TextIO) -> None:
        file.writelines(json.dumps(row) + "\n" for row in self.rows)


def json_text(value: object) -> str:
    """In ASCII, so that neither the terminal's encoding nor a trace's control characters matter."""
    return json.dumps(value, indent=2, default=msgspec.to_builtins)


def _cell(value: object) -> object:
    """Text from a trace must not become a formula, or speak to the terminal."""
    if not isinstance(value, str):
        return round(value, 6) if isinstance(value, float) else value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA) else text
