"""Pins: the pages that the user wants kept. Only the window or a ceiling on the context can move them."""

from collections.abc import Set
from dataclasses import dataclass
from fnmatch import fnmatchcase

import msgspec

from pager.core.history import digest
from pager.core.projects import full_path
from pager.engine.pages.commands import printed_files
from pager.engine.pages.entry import Entry
from pager.engine.pages.handles import handle_of

_OF_FILE = "file:"  # begins a pin that is no handle


class Pins(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The config's pins. Both lists have shell patterns."""

    paths: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Pinned:
    """All the pins of one conversation: the config's, and those that `ctxpager pin` has set."""

    patterns: Pins
    handles: Set[str]  # of single pages, and the `file_pin` of each pinned file
    folder: str = ""  # in which a relative path begins

    def __bool__(self) -> bool:
        return bool(self.patterns.paths or self.patterns.tools or self.handles)

    def covers(self, entry: Entry) -> bool:
        """Whether this page is pinned. Where one was out when it was pinned, it is its recall that stays."""
        names = [entry.handle, *([entry.recalled.handle] if entry.recalled else [])]
        if entry.action == "recall" and (recalled := str(entry.tool_call.arguments.get("page")).strip()):
            names += [recalled.lower(), handle_of(recalled)]
        if not entry.superseded and any(pin.startswith(_OF_FILE) for pin in self.handles):
            names += map(file_pin, files_of(entry, self.folder))
        return not self.handles.isdisjoint(names) or (not entry.superseded and self._matches(entry))

    def _matches(self, entry: Entry) -> bool:
        path = "/" + entry.file.replace("\\", "/")
        endings = [pattern.removeprefix("./").lstrip("/") for pattern in self.patterns.paths]
        if entry.file and any(fnmatchcase(path, f"*/{ending}") for ending in endings):
            return True
        return any(fnmatchcase(entry.tool, pattern) for pattern in self.patterns.tools)


def file_pin(path: str) -> str:
    """The pin of the file with this `full_path`. It is a digest, so that `forget` has no text to erase in it."""
    return _OF_FILE + digest(path)[:8].hex()


def files_of(entry: Entry, folder: str) -> list[str]:
    """The `full_path` of the file that a page reads or changes, or of each that its command prints."""
    paths = printed_files(entry.command) if entry.action == "run" else [entry.file]
    return [full_path(path, folder) for path in paths if path]
