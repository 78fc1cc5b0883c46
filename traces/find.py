"""Which files to read."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path

from pager.core.errors import UserError
from pager.core.plain import Json
from pager.core.projects import project_name
from pager.home.folder import expanded
from traces.read import read
from traces.records import NotATrace, dig, objects, records

_SUFFIXES = (".jsonl", ".ndjson", ".json", ".traj")
# What clients, git and macOS keep beside traces.
_COMPANIONS = ("*.meta.json", "sessions-index.json", "._*")
_COMPANION_FOLDERS = ("tool-results", ".git")
_RECORDS_TO_CWD = 200
# Where agents keep theirs: the variable that moves the agent's folder, its default, and the folder in it.
_USUAL_PLACES = (
    ("CLAUDE_CONFIG_DIR", "~/.claude", "projects"),
    ("CODEX_HOME", "~/.codex", "sessions"),
    ("CODEX_HOME", "~/.codex", "archived_sessions"),
)


def find(paths: Iterable[Path | str] = (), *, since: datetime | None = None, project: str | None = None) -> list[Path]:
    """The files under `paths`, each once and in a stable order. With no paths, those of the user's agents.

    `since` keeps the files that were last written then or later. `project` keeps those whose project has it in its
    name or, if it is a path, those recorded in or under that directory. Raises UserError if nothing is left.
    """
    roots = [expanded(path) for path in paths] or _agents_folders()
    files = list({file.resolve(): file for root in roots for file in _files(root)}.values())
    where = ", ".join(map(str, roots))
    if not files:
        raise UserError(f"There are no traces in {where}. Name a transcript, or a folder that holds some.")
    if since:
        files = [file for file in files if file.stat().st_mtime >= since.timestamp()]
        if not files:
            raise UserError(f"No trace in {where} was written since {since:%Y-%m-%d %H:%M}. Try an earlier date.")
    if project:
        files = [file for file in files if _belongs(file, project)]
        if not files:
            raise UserError(f"No trace in {where} is of the project {project!r}. Give part of its name, or its path.")
    return files


def _agents_folders() -> list[Path]:
    folders = [expanded(os.environ.get(name) or default) / inner for name, default, inner in _USUAL_PLACES]
    if not (found := [folder for folder in folders if folder.is_dir()]):
        raise UserError(
            f"Claude Code has no transcripts in {folders[0]}, nor Codex in {folders[1]}. "
            "Name some traces, or set CLAUDE_CONFIG_DIR or CODEX_HOME."
        )
    return found


def _files(root: Path) -> Iterator[Path]:
    if not root.exists():
        raise UserError(f"There is no file or folder {root}. Check the path.")
    if not root.is_dir():
        yield root
    for folder, folders, names in root.walk():
        folders[:] = sorted(name for name in folders if name not in _COMPANION_FOLDERS)
        yield from filter(_may_be_trace, (folder / name for name in sorted(names)))


def _may_be_trace(file: Path) -> bool:
    """A file that is named like a trace is kept whatever it holds, so that the user hears if it can't be read."""
    plain = Path(file.name.lower().removesuffix(".gz"))
    if not file.is_file() or any(map(plain.match, _COMPANIONS)):
        return False
    return plain.suffix in _SUFFIXES or bool(_first_records(file, 1))


def _belongs(file: Path, project: str) -> bool:
    head = _first_records(file, _RECORDS_TO_CWD)
    directory = str(next(filter(None, [record.get("cwd") or dig(record, "payload", "cwd") for record in head]), ""))
    wanted = expanded(project)
    if project in (".", "..") or wanted.name != project:
        return bool(directory) and any(map(Path(directory).is_relative_to, (wanted, wanted.resolve())))
    try:
        names = [project_name(directory)] if directory else [trace.project for trace in read(file)]
    except NotATrace:
        return False
    return project == file.parent.name or any(project.casefold() in name.casefold() for name in names)


def _first_records(file: Path, count: int) -> list[Json]:
    try:
        with file.open("rb") as stream:
            return list(islice(objects(records(file.name, stream, Counter()), Counter()), count))
    except (OSError, NotATrace):
        return []
