"""Where memory files are, and where their references lead."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from pager.core.errors import UserError
from pager.home.folder import expanded
from pager.reports.lint.document import Reference

INDEX = "MEMORY.md"
NAMES = (INDEX, "CLAUDE.md", "CLAUDE.local.md", "AGENTS.md")
_NOT_OURS = frozenset([".git", "node_modules", ".venv", "venv", "site-packages", "vendor", ".worktrees", "worktrees"])
_NO_TOPICS = re.compile(r"(?i)(?:readme|changelog|contributing|license|security|code_of_conduct|claude|agents|skill)\b")
_ELSEWHERE = re.compile(r"(?i)[a-z][a-z0-9+.-]+:|//|#|$")
_FILE = re.compile(r"[\w./~@+-]*/[\w.@+-]*[\w@+-]\.[A-Za-z]\w{0,6}|[\w.~@+-]*/[\w./@+-]+/")
_HOST_OR_EXAMPLE = re.compile(r"(?:[\w-]+\.)+[a-z]{2,}/|@|.*(?:\.\.\.|path/to/|YYYY|XX)")
_IMPORTED = re.compile(r"(?:\.\.?|~)?/.+|.+\.(?:md|mdx|mdc|txt|json|ya?ml|toml|rst)")
_POSITION = re.compile(r"(?::\d+(?:[-:]\d+)?|::.*|#.*)$")
_MAX_FOLDERS = 20_000


def find(paths: Iterable[Path]) -> list[Path]:
    """With none, those in and under this folder, and the user's own for it."""
    found = []
    for path in paths:
        if not os.path.exists(path):  # noqa: PTH110 (pathlib's raises for a closed folder)
            raise UserError(f"There is no file or folder {path}. Check the path.")
        found += _under(path) if path.is_dir() else [path]
    if not paths:
        here = Path.cwd()
        own = [
            _client_folder() / "CLAUDE.md",
            _client_folder() / "projects" / _slug(repository(here) or here) / "memory" / INDEX,
        ]
        found = [*filter(is_file, own), *_under(here)]
    return [Path(os.path.abspath(path)) for path in found]  # noqa: PTH100 (a link keeps its own name)


def is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (pathlib's raises for a name that is too long)


def repository(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if _exists(each / ".git")), None)


def scope(file: Path, projects: Iterable[str] = ()) -> Path | None:
    """The folder whose conversations load it. None for all of them, or if that is unknown."""
    folder = file.parent
    if folder.name == "memory" and folder.parent.parent.name == "projects":
        here = Path.cwd()
        return next(
            (each for each in (here, *here.parents, *map(Path, projects)) if _slug(each) == folder.parent.name), None
        )
    if folder == _client_folder():
        return None
    folder = folder.parent if folder.name == "memory" and file.name == INDEX else folder
    return folder.parent if folder.name == ".claude" else folder


def topics(index: Path) -> list[Path]:
    """The files that an index should point to. At the top of a repository, other Markdown is not its business."""
    folder = index.parent
    if _exists(folder / ".git"):
        folder /= "memory"
    files = _files(folder) if folder.name == "memory" else sorted([*folder.glob("*.md"), *_files(folder / "memory")])
    return [file for file in files if file.suffix == ".md" and file != index and not _NO_TOPICS.match(file.name)]


def resolve(reference: Reference, file: Path, project: Path | None) -> Path | None:
    """Where it leads, if anything is there."""
    target = _POSITION.sub("", reference.target.partition("?")[0])
    if _ELSEWHERE.match(target):
        return None
    path, top = expanded(target.replace("\\", "/")), project and repository(project)
    places = [file.parent / path]
    if reference.kind != "import":
        places += [base / target.lstrip("/") for base in (project, top) if base]
    return next((place for place in places if _exists(place)), None)


def is_dead(reference: Reference, file: Path, project: Path | None) -> bool:
    """Text that only may be a path gets the benefit of the doubt."""
    target = _POSITION.sub("", reference.target)
    if _ELSEWHERE.match(target) or resolve(reference, file, project):
        return False
    if reference.kind == "link":
        return True
    if reference.kind == "import":
        return bool(_IMPORTED.fullmatch(target))
    if (
        "/" not in target
        and file.name == INDEX
        and re.fullmatch(r"[\w-]+\.md", target)
        and not _NO_TOPICS.match(target)
    ):
        return not (project and _ends_some_path(project, target))
    if not _FILE.fullmatch(target) or _HOST_OR_EXAMPLE.match(target):
        return False
    if target.startswith(("/", "~")):  # and not a URL's path
        return target.startswith("~/") or _exists(Path("/", target.split("/")[1]))
    return bool(project and project.is_dir() and not _ends_some_path(project, target))


def _ends_some_path(project: Path, target: str) -> bool:
    """People name a file from wherever they are thinking of."""
    return f"/{target.removeprefix('./').strip('/')}\n" in _listing(repository(project) or project)


@cache
def _listing(folder: Path) -> str:
    walked = zip(range(_MAX_FOLDERS), _walk(folder), strict=False)
    return "".join([f"{at.as_posix()}/{name}\n" for _, (at, folders, names) in walked for name in folders + names])


def _walk(top: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    for folder, folders, names in top.walk():
        folders[:] = sorted(set(folders) - _NOT_OURS)
        yield folder, folders, sorted(names)


def _files(top: Path) -> list[Path]:
    return [folder / name for folder, _, names in _walk(top) for name in names]


def _under(folder: Path) -> list[Path]:
    return [file for file in _files(folder) if file.name in NAMES and is_file(file)]


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110


def _client_folder() -> Path:
    return expanded(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude")


def _slug(folder: Path) -> str:
    return re.sub("[^A-Za-z0-9]", "-", str(folder))
