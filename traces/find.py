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
from traces import opencode_storage
from traces.formats.flows import flow_file
from traces.read import read
from traces.records import NotATrace, dig, objects, records

_SUFFIXES = (".jsonl", ".ndjson", ".json", ".traj", ".har")
# What clients, git and macOS keep beside traces.
_COMPANIONS = ("*.meta.json", "sessions-index.json", "._*", "auth.json", "oauth_creds.json")
_COMPANION_FOLDERS = ("tool-results", "rewind-snapshots", "rewind-file-snapshots", ".git")
_RECORDS_TO_CWD = 200
# For each agent that we can page: the variable that moves its folder, the default, and its traces' folder in that.
_USUAL_PLACES = (
    ("CLAUDE_CONFIG_DIR", "~/.claude", "projects"),
    ("CODEX_HOME", "~/.codex", "sessions"),
    ("CODEX_HOME", "~/.codex", "archived_sessions"),
    ("XDG_DATA_HOME", "~/.local/share", "opencode"),
)


def find(paths: Iterable[Path | str] = (), *, since: datetime | None = None, project: str | None = None) -> list[Path]:
    """The files under `paths`, each once and in a stable order. With no paths, those of the user's agents.

    Each session in a database of opencode's counts as a file, with a path that only `traces.read` can open.

    `since` keeps the files that were last written then or later. `project` keeps those whose project has it in its
    name or, if it is a path, those recorded in or under that directory. Raises UserError if nothing is left.
    """
    roots = [expanded(path) for path in paths] or _agents_folders()
    written = {path: time for root in roots for file in _files(root) for path, time in _traces_in(file).items()}
    files = list({file.resolve(): file for file in written}.values())
    where = ", ".join(map(str, roots))
    if not files:
        raise UserError(f"There are no traces in {where}. Name a transcript, or a folder that holds some.")
    if since:
        files = [file for file in files if written[file] >= since.timestamp()]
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
            f"Claude Code has no transcripts in {folders[0]}, nor Codex in {folders[1]}, "
            f"nor opencode in {folders[-1]}. Name some traces, or set CLAUDE_CONFIG_DIR or CODEX_HOME."
        )
    return found


def _files(root: Path) -> Iterator[Path]:
    if not root.exists():
        raise UserError(f"There is no file or folder {root}. Check the path.")
    if not root.is_dir():
        yield root
    for folder, folders, names in root.walk():
        if (stores := opencode_storage.stores_in(folder)) is not None:
            folders.clear()
            yield from stores
        else:
            folders[:] = sorted(name for name in folders if name not in _COMPANION_FOLDERS)
            yield from filter(_may_be_trace, (folder / name for name in sorted(names)))


def _traces_in(file: Path) -> dict[Path, float]:
    """The file or its sessions, with when each was last written."""
    return opencode_storage.sessions_in(file) or {file: file.stat().st_mtime}


def _may_be_trace(file: Path) -> bool:
    """A file that is named like a trace is kept whatever it holds, so that the user hears if it can't be read."""
    plain = Path(file.name.lower().removesuffix(".gz"))
    if not file.is_file() or any(map(plain.match, _COMPANIONS)):
        return False
    if plain.suffix in _SUFFIXES or plain.match("opencode*.db") or opencode_storage.sessions_in(file):
        return True
    return _is_flow_file(file) or bool(_first_records(file, 1))


def _belongs(file: Path, project: str) -> bool:
    places, wanted = _places(file), expanded(project)
    if project in (".", "..") or wanted.name != project:
        folders = [Path(folder) for folder, _ in places if folder]
        return any(folder.is_relative_to(root) for folder in folders for root in (wanted, wanted.resolve()))
    is_named = any(project.casefold() in name.casefold() for _, name in places)
    return is_named or (bool(places) and project == file.parent.name)


def _places(file: Path) -> list[tuple[str, str]]:
    """The folder and the project of each conversation. Where the first records tell, the rest is not read."""
    for record in _first_records(file, _RECORDS_TO_CWD):
        if folder := str(record.get("cwd") or dig(record, "payload", "cwd") or ""):
            return [(folder, project_name(folder))]
    try:
        return [(trace.folder, trace.project) for trace in read(file)]
    except NotATrace:
        return []


def _is_flow_file(file: Path) -> bool:
    try:
        with file.open("rb") as stream:
            return flow_file(stream) is not None
    except OSError:
        return False


def _first_records(file: Path, count: int) -> list[Json]:
    try:
        with file.open("rb") as stream:
            return list(islice(objects(records(file.name, stream, Counter()), Counter()), count))
    except (OSError, NotATrace):
        return []
