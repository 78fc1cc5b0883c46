"""Which file a page shows, and which pages a path means. A model may give a path's end, and either slash."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pager.engine.pages import commands, scripts
from pager.engine.pages.entry import Entry

_NUMBERED = re.compile(r"^ {0,8}(\d{1,9})(?:[\t→]|[:|] )", re.MULTILINE)
_READS = re.compile(r"(?i)(?:^|_)(?:read|view|cat|get_?file)")
_NAMES_OF_PATH = ("path", "file_path", "filePath", "file")
_NAMES_OF_PAGE = ("page", "handle", "id", *_NAMES_OF_PATH)  # a model may take any of these for it
_OPENING = 400  # characters, in which a client may name the file before its first line


def files_of(entry: Entry) -> list[str]:
    """The files that a page read or changed, or that its command printed, in one spelling."""
    if entry.action == "run":
        return [plain_path(path) for path in commands.printed_files(entry.command)]
    if entry.action == "read" or (entry.action == "other" and _READS.search(entry.tool)):  # as a server's tool may
        return [plain_path(path)] if (path := entry.file or path_given(entry)) else []
    return [plain_path(entry.file)] if entry.file and entry.action != "recall" else []


def file_of(entry: Entry) -> str:
    """The first of them. Empty if there is none."""
    return "".join(files_of(entry)[:1])


def path_given(entry: Entry) -> str:
    """The argument of its tool call that is named like a path, if there is one."""
    paths = [entry.tool_call.arguments.get(name) for name in _NAMES_OF_PATH]
    return next((path for path in paths if isinstance(path, str)), "")


def name_in(arguments: Mapping[str, Any]) -> str:
    """The handle or path among a recall's arguments, without any quotes around it."""
    return next((str(arguments[name]).strip(" \n\t\"'`[]") for name in _NAMES_OF_PAGE if arguments.get(name)), "")


def plain_path(path: str) -> str:
    """With forward slashes, and without what only leads up to it."""
    return re.sub(r"^(?:\.{1,2}/|~/|…/?|@)+", "", path.strip().replace("\\", "/"))


def is_same_file(one: str, other: str) -> bool:
    """Whether one of these plain paths is the end of the other."""
    shorter, longer = sorted([one.casefold(), other.casefold()], key=len)
    return bool(shorter) and (shorter == longer or longer.endswith("/" + shorter.lstrip("/")))


def pages_by_file(path: str, entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    """The pages of each file that this path could mean, in the order given. A closer match excludes the looser."""
    files: dict[str, list[Entry]] = {}
    for entry in entries:
        for file in () if entry.error else files_of(entry):
            files.setdefault(file, []).append(entry)
    path = plain_path(path)
    exact = [file for file in files if file == path]
    ending = [file for file in files if is_same_file(file, path)]
    within = [file for file in files if "/" in path and path.casefold() in file.casefold()]
    return {file: files[file] for file in exact or ending or within}


def best_page(pages: Sequence[Entry], line: int = 0) -> Entry:
    """Of one file's pages, newest first: the newest that has this line, or else the newest that shows much of it."""
    readings = [page for page in pages if page.action != "edit" and not page.unchanged]
    with_line = [page for page in readings if line and line in numbers_of(page)]
    most = max([page.size for page in readings], default=0)
    large = [page for page in readings if page.whole or 2 * page.size >= most]
    return (with_line or large or pages)[0]


def numbers_of(entry: Entry) -> range:
    """The numbers of a result's lines: the file's own in a reading that shows them, and else counted from 1."""
    text = entry.result.text
    count = text.count("\n") + 1
    if not files_of(entry) or entry.action in ("edit", "write"):
        start = 1
    elif first := _NUMBERED.search(text, 0, _OPENING):
        start = int(first[1]) - text.count("\n", 0, first.start())
    else:
        start = commands.first_line_printed(entry.command) - scripts.header_lines(text) if entry.action == "run" else 1
    return range(start, start + count)


def lines_read(entry: Entry) -> tuple[int, int] | None:
    """The first and last line of a reading that shows only a part of its file."""
    numbers = _NUMBERED.findall(entry.result.text) if entry.action == "read" and not entry.whole else ()
    return (int(numbers[0]), int(numbers[-1])) if numbers else None
