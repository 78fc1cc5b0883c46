"""What the recall tool answers. Pages come from the client's own history wherever it still has them."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pager.core import traits
from pager.core.history import Block
from pager.engine.pages import ledger
from pager.engine.pages.entry import Entry
from pager.engine.pages.search import passages
from pager.engine.pages.table import PageTable
from pager.engine.plan.wording import OUR_TOOLS

MAX_CHARACTERS = 400_000  # of one answer; the rest is had with `offset`
_USAGE = 'Give "page" (a handle from a ledger, or a tool_use id) or "query" (text to look for).'
_FORGOTTEN = "That page was forgotten at the user's request. It has been erased, and can't be recalled."
_NO_PROJECT = "Project recall is off, or this conversation's project is unknown. From this conversation alone:"


@dataclass(frozen=True, slots=True)
class Recalled:
    """What a recall gives the model."""

    text: str
    media: Sequence[Block] = ()


type ProjectRecall = Callable[[str, str, int, int], Recalled]
"""Given a page, a query, an offset and a limit."""


class Recall:
    """The pages that one call can see: those before it, and those of the histories that the client replaced."""

    def __init__(
        self,
        table: PageTable,
        earlier: Callable[[], Iterator[PageTable]],
        call: int,
        project: ProjectRecall | None = None,
    ) -> None:
        self._project = project
        self._table = table
        self._earlier = earlier
        self._call = call

    def answer(self, arguments: Mapping[str, Any]) -> Recalled:
        """The answer to a recall with these arguments, whatever the model has put in them."""
        page, query = (str(arguments.get(name) or "").strip() for name in ("page", "query"))
        offset, limit = _count(arguments.get("offset")), _count(arguments.get("limit"))
        wide = str(arguments.get("scope")).strip().lower() == "project" or (self._project and "@" in page)
        if not wide or not (page or query) or ".." in page or self._find(page):
            return self._own(page, query, offset, limit)
        if self._project:
            return self._project(page, query, offset, limit)
        return Recalled(f"{_NO_PROJECT}\n{self._own(page, query, offset, limit).text}")

    def _own(self, page: str, query: str, offset: int, limit: int) -> Recalled:
        if ".." in page:
            return Recalled(window(self._ledger(*page.split("..", 1)), offset, limit))
        entry = self._find(page)
        # A recall's own answer may have gone with a replaced history.
        if entry and entry.action == "recall" and entry.shown is entry.result:
            entry = self._find(str(entry.tool_call.arguments.get("page")).strip())
        if entry:
            if query and not entry.forgotten and (found := passages(query, [entry])):
                return Recalled(window(found, offset, limit))
            return self.page(entry, offset, limit)
        if self._table.forgotten.has_name(page):
            return Recalled(_FORGOTTEN)
        if query:
            return Recalled(window(self._search(query), offset, limit))
        return Recalled(f"No page of this conversation has that handle or id. {_USAGE}" if page else _USAGE)

    def page(self, entry: Entry, offset: int = 0, limit: int = 0) -> Recalled:
        """One page: its tool call and its result. A window is counted in the result's lines, or in a written file's."""
        if entry.forgotten:
            return Recalled(_FORGOTTEN)
        source = source_of(entry)
        head = [f"Page {entry.handle}: {entry.tool}{', which failed' if entry.error else ''}."]
        if changer := self._changed_by(entry):
            head.append(f"Its file has changed since: see {changer.handle}, or read it again.")
        said = [f"Said before it: {block.text}" for block in entry.exchange.narration]
        arguments = spelt_arguments(entry.tool_call)
        if not offset and not limit and len(arguments) + len(source.text) <= MAX_CHARACTERS:
            return Recalled("\n".join([*head, *said, arguments, "Result:", source.text]), source.media)
        by_result = len(source.text) >= len(arguments)
        body = source.text if by_result else f"{arguments}\nResult:\n{source.text}"
        asking = [*said, arguments] if by_result and not offset and not limit else [ledger.line(entry)]
        return Recalled("\n".join([*head, *asking, window(body, offset, limit)]), source.media)

    def _tables(self) -> Iterator[PageTable]:
        yield self._table
        yield from self._earlier()

    def _visible(self, table: PageTable, entry: Entry) -> bool:
        return (table is not self._table or entry.born < self._call) and not traits.CLEARED.fullmatch(entry.result.text)

    def _find(self, name: str) -> Entry | None:
        for table in self._tables() if name else ():
            if (entry := table.by_name.get(name) or table.by_name.get(name.lower())) and self._visible(table, entry):
                return entry
        return None

    def _changed_by(self, entry: Entry) -> Entry | None:
        own = self._table.by_key.get(entry.key) is entry
        for page in reversed(self._table.faults.files.get(entry.file, ())):
            if page is entry or (own and page.born < entry.born):
                break
            if page.action in ("edit", "write") and not page.error and page.born < self._call:
                return page
        return None

    def _ledger(self, first: str, last: str) -> str:
        for table in self._tables():
            start, end = table.by_name.get(first.strip()), table.by_name.get(last.strip())
            if start and end:
                run = table.entries[table.entries.index(start) : table.entries.index(end) + 1]
                return "\n".join([f"{entry.handle} {ledger.line(entry)}" for entry in run]) or _USAGE
        return f"This conversation has no such range of pages. {_USAGE}"

    def _search(self, query: str) -> str:
        pages: dict[str, Entry] = {}
        for table in self._tables():
            for entry in reversed(table.entries):
                if entry.action != "recall" and not entry.forgotten and self._visible(table, entry):
                    pages.setdefault(entry.handle, entry)
        return passages(query, list(pages.values())) or "No page matches. Try fewer words, or an exact name."


def source_of(entry: Entry) -> Block:
    """What we answered, if the client had no real result; and else its result, even if we shortened it."""
    return entry.shown if entry.tool.startswith(OUR_TOOLS) or entry.unchanged else entry.result


def spelt_arguments(tool_call: Block) -> str:
    """A tool call's arguments as lines that the model can quote from."""
    return "\n".join([f"{name}: {_plain(value)}" for name, value in tool_call.arguments.items()])


def _plain(value: Any) -> str:
    """Strings go unescaped, so that the model can quote from them."""
    if isinstance(value, str):
        return value
    wire = json.dumps(value, ensure_ascii=False)
    if "\\" not in wire:
        return wire
    items = value.items() if isinstance(value, dict) else enumerate(value, 1)
    return "".join([f"\n{name}: {_plain(item)}" for name, item in items])


def _count(value: Any) -> int:
    if isinstance(value, str) and value.isdecimal() and len(value) < 10:
        return int(value)
    return int(min(value, sys.maxsize)) if isinstance(value, int | float) and value > 0 else 0


def window(text: str, offset: int, limit: int) -> str:
    """So many lines of a text, from `offset` on.

    Lines count from 1. A line longer than one answer counts as several.
    """
    if not offset and not limit and len(text) <= MAX_CHARACTERS:
        return text
    lines = [
        line[start : start + MAX_CHARACTERS]
        for line in text.split("\n")
        for start in range(0, len(line) or 1, MAX_CHARACTERS)
    ]
    first = max(offset, 1)
    if first > len(lines):
        return f"There are only {len(lines)} lines."
    shown, size = [], 0
    for line in lines[first - 1 : first - 1 + limit if limit else None]:
        size += len(line) + 1
        if size > MAX_CHARACTERS + 1:
            break
        shown.append(line)
    last = first + len(shown) - 1
    more = f" For more, recall with offset {last + 1}." if last < len(lines) else ""
    return "\n".join([f"Lines {first} to {last} of {len(lines)}.{more}", *shown])
