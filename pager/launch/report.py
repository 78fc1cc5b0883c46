"""`run --report`: the run's figures, for a program to read."""

import json
from collections.abc import Callable
from pathlib import Path

import msgspec

from pager.core.errors import UserError
from pager.home.folder import expanded, private_opener
from pager.launch.tally import Tally

FORMAT = 1


def prepare_report(path: Path) -> Path:
    """Before the agent starts: no run should end with nowhere to report, or leave the last run's report in place."""
    path = expanded(path).absolute()
    try:
        if path.is_file() and path.stat().st_size and path.suffix.lower() != ".json" and not _is_report(path):
            raise UserError(f"{path} exists and is no report, so it is left alone. Give --report a new file's name.")
        if path.is_file() or path.is_dir() or not path.exists():  # to open a pipe and close it would end its reader
            _write(path, "")
    except OSError as error:
        raise UserError(f"Can't write the report {path}: {error.strerror}. Give --report another file.") from error
    return path


def write_report(path: Path | None, tally: Tally, status: int, bypass: str, say: Callable[[str], None]) -> None:
    """A failure is said, and leaves the exit status the agent's."""
    if not path:
        return
    report = {
        "format": FORMAT,
        "exit_status": status,
        "summary": tally.closing_line(bypass),
        "shadow": tally.shadow,
        **msgspec.to_builtins(tally.totals.figures()),
        "quotas": msgspec.to_builtins(tally.quotas),
        "failures": tally.failures,
        "warnings": tally.standing_warnings,
        "untouched": tally.untouched,
    }
    try:
        _write(path, json.dumps(report, indent=2) + "\n")
    except OSError as error:
        say(f"the report could not be written to {path}: {error.strerror}.")


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return b'"exit_status"' in file.read(64)


def _write(path: Path, text: str) -> None:
    with open(path, "w", encoding="ascii", opener=private_opener) as file:
        file.write(text)
