"""Pins: the pages that the user wants kept. Only the window or a ceiling on the context can move them."""

from collections.abc import Set
from dataclasses import dataclass
from fnmatch import fnmatchcase

import msgspec

from pager.engine.pages.entry import Entry
from pager.engine.pages.handles import handle_of


class Pins(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The config's pins. Both lists have shell patterns."""

    paths: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Pinned:
    """All the pins of one conversation: the config's, and single pages by their handles."""

    patterns: Pins
    handles: Set[str]

    def __bool__(self) -> bool:
        return bool(self.patterns.paths or self.patterns.tools or self.handles)

    def covers(self, entry: Entry) -> bool:
        """Whether this page is pinned. Where one was out when it was pinned, it is its recall that stays."""
        names = [entry.handle, *([entry.recalled.handle] if entry.recalled else [])]
        if entry.action == "recall" and (recalled := str(entry.tool_call.arguments.get("page")).strip()):
            names += [recalled.lower(), handle_of(recalled)]
        return not self.handles.isdisjoint(names) or (not entry.superseded and self._matches(entry))

    def _matches(self, entry: Entry) -> bool:
        path = "/" + entry.file.replace("\\", "/")
        endings = [pattern.removeprefix("./").lstrip("/") for pattern in self.patterns.paths]
        if entry.file and any(fnmatchcase(path, f"*/{ending}") for ending in endings):
            return True
        return any(fnmatchcase(entry.tool, pattern) for pattern in self.patterns.tools)
