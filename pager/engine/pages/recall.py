"""What the recall tool answers. Pages come from the client's own history wherever it still has them."""

import difflib
import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pager.core.history import Block
from pager.core.tool_names import OUR_TOOLS
from pager.engine.pages import files, ledger
from pager.engine.pages.entry import Entry
from pager.engine.pages.hints import hint_in
from pager.engine.pages.search import MAX_PAGES, Match, search
from pager.engine.pages.staleness import staleness
from pager.engine.pages.table import PageTable
from policies.interface import Hint

MAX_CHARACTERS = 400_000  # of one answer; the rest is had with `offset`
_SMALL = 1500  # characters: such a page comes whole, even if only a passage was asked for
_LISTED = 100  # pages in one answer
_NEAREST = 5
_WORDS = 20  # that are tried as a name
_USAGE = 'Give "page" (a handle or a file\'s path) or "query" (words to look for).'
_PASSAGES_ONLY = 'These are only passages. For more, give a handle as "page", with "offset" and "limit" if it is long.'
_LINE_AT_END = re.compile(r"(.+\.\w+)(?::|#L)(\d{1,9})(?:[-:]L?(\d{1,9}))?")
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
        *,
        among_agents: bool = False,
        most: int = MAX_CHARACTERS,
    ) -> None:
        """`most` is how many characters of a page one answer may have."""
        self._most = most
        self._among_agents = among_agents
        self._project = project
        self._table = table
        self._earlier = earlier
        self._call = call

    def answer(self, arguments: Mapping[str, Any]) -> Recalled:
        """The answer to a recall with these arguments, whatever the model has put in them."""
        page = files.name_in(arguments)
        query = str(arguments.get("query") or "").strip()
        offset, limit = _count(arguments.get("offset")), _count(arguments.get("limit"))
        if (place := _LINE_AT_END.fullmatch(page)) and not offset:
            page, offset = place[1], int(place[2])
            limit = limit or max(_count(place[3]) - offset + 1, 0)
        if page and (noted := self._noted(page, hint_in(arguments))):
            return Recalled(noted)
        wide = str(arguments.get("scope")).strip().lower() == "project" or (self._project and "@" in page)
        if not (wide or page) and " " in query:
            page, query = self._file_and_words(query)
        if not wide or not (page or query) or self._range(page) or self._find(page):
            return self._own(page, query, offset, limit)
        if self._project:
            return self._project(page, query, offset, limit)
        return Recalled(f"{_NO_PROJECT}\n{self._own(page, query, offset, limit).text}")

    def _file_and_words(self, query: str) -> tuple[str, str]:
        """A query such as "QUEUE_SIZE in shop/mailer.py" as a page and what to look for in it, unless it is a quote."""
        words = query.split()[:_WORDS]
        paths = [word for word in words if "." in word.strip(".") and len(self._named_by_path(word, 0)) == 1]
        if len(paths) != 1 or any(query in entry.result.text + entry.tool_call.text for entry in self._entries):
            return "", query
        return paths[0], query.replace(paths[0], "").strip()

    def _noted(self, page: str, hint: Hint) -> str:
        """The answer to a hint that needs no page to come back. Empty for any other recall."""
        if not hint or len(named := self._named(page, 0)) != 1:
            return ""
        entry = named[0].recalled or named[0]
        if hint == "release":
            return f"Noted: {entry.handle} may be paged out. It can still be recalled."
        if not self._table.copies_in_view(entry, self._call):
            return ""
        return f"Noted: {entry.handle} is above, in view. The last few pages that you ask to keep stay for a while."

    def _own(self, page: str, query: str, offset: int, limit: int) -> Recalled:
        if not page and not query:
            return self._list([entry for entry in self._entries if entry not in self._resident], offset, limit)
        if run := self._range(page):
            return self._list(run, offset, limit)
        if self._table.forgotten.has_name(page) and not self._find(page):
            return Recalled(_FORGOTTEN)
        named = self._named(page, offset) if page else self._named_by_path(query, offset)
        if len(named) > 1 and not query:
            return Recalled("\n".join(["Several files have that name. Give one of these handles:", *_lines(named)]))
        others = self._other_parts(named[0]) if len(named) == 1 and not self._find(page) else []
        if len(named) == 1 and not (page and query and (others or _is_long(named[0])) and offset <= 1):
            found = self.page(named[0], offset, limit if offset or not query else 0)
            more = ["", "Other parts of that file:", *_lines(others[:_NEAREST])] if others else []
            return Recalled("\n".join([found.text, *more]), found.media)
        if query and (matches := search(query, [e for e in [*named, *others] or self._entries if not e.forgotten])):
            return self._found(matches)
        if len(named) == 1:
            whole = self.page(named[0])
            return Recalled(f"Nothing in that page matches, so here is all of it.\n{whole.text}", whole.media)
        return Recalled(self._missed(page, query))

    def page(self, entry: Entry, offset: int = 0, limit: int = 0) -> Recalled:
        """One page: its tool call and its result. A window is counted in the result's lines, or in a written file's."""
        if entry.forgotten:
            return Recalled(_FORGOTTEN)
        source = source_of(entry)
        head = [f"Page {entry.handle}: {entry.tool}{', which failed' if entry.error else ''}."]
        if warning := self._staleness(entry):
            head.append(warning)
        said = [f"Said before it: {block.text}" for block in entry.exchange.narration]
        arguments = spelt_arguments(entry.tool_call)
        if not offset and not limit and len(arguments) + len(source.text) <= self._most:
            return Recalled("\n".join([*head, *said, arguments, "Result:", source.text]), source.media)
        by_result = len(source.text) >= len(arguments)
        body = source.text if by_result else f"{arguments}\nResult:\n{source.text}"
        first = files.numbers_of(entry).start if by_result and source is entry.result else 1
        asking = [*said, arguments] if by_result and not offset and not limit else [ledger.line(entry)]
        return Recalled("\n".join([*head, *asking, window(body, offset, limit, first, self._most)]), source.media)

    def _tables(self) -> Iterator[PageTable]:
        yield self._table
        yield from self._earlier()

    def _visible(self, table: PageTable, entry: Entry) -> bool:
        return (table is not self._table or entry.born < self._call) and not entry.is_cleared

    def _find(self, name: str) -> Entry | None:
        """By its handle or its id. A page that the client has cleared is found as it was before."""
        for table in self._tables() if name else ():
            entry = table.by_name.get(name) or table.by_name.get(name.lower())
            if entry and entry.is_cleared and (before := self._before_clearing(entry)):
                return before
            if entry and self._visible(table, entry):
                return self._namesake(entry) if entry in self._resident and name.lower() == entry.handle else entry
        return None

    def _before_clearing(self, cleared: Entry) -> Entry | None:
        same = [entry for entry in self._entries if entry.tool_call.digest == cleared.tool_call.digest]
        return min(same, key=lambda entry: abs(entry.born - cleared.born), default=None)

    def _namesake(self, resident: Entry) -> Entry:
        """No ledger has shown its handle. So if another page had that before a compaction, the model means that one."""
        earlier = (table.by_name.get(resident.handle) for table in self._earlier())
        return next((entry for entry in earlier if entry and entry.identity != resident.identity), resident)

    @cached_property
    def _entries(self) -> list[Entry]:
        """Newest first, and without the recalls themselves."""
        pages: dict[bytes, Entry] = {}
        for table in self._tables():
            for entry in reversed(table.entries):
                if entry.action != "recall" and self._visible(table, entry):
                    pages.setdefault(entry.identity, entry)
        return list(pages.values())

    @cached_property
    def _resident(self) -> set[Entry]:
        return set(self._table.resident)

    def _named(self, name: str, line: int) -> list[Entry]:
        """The page that a name means, or one for each of the files that it could mean."""
        entry = self._find(name)
        if entry and entry.action == "recall" and (asked := files.name_in(entry.tool_call.arguments)):
            name = asked  # answered anew, since the file may have changed meanwhile
            entry = self._find(name)
        if entry:
            return [entry]
        # A model may copy more of a line than its handle.
        quoted = [found for word in re.findall(r"\w+", name)[:_WORDS] if (found := self._find(word))]
        return self._named_by_path(name, line) or quoted[:1]

    def _named_by_path(self, path: str, line: int) -> list[Entry]:
        known = [entry for entry in self._entries if not entry.forgotten]
        return [files.best_page(pages, line) for pages in files.pages_by_file(path, known).values()][:_LISTED]

    def _other_parts(self, page: Entry) -> list[Entry]:
        """The other readings of its file, unless it has all of that."""
        if page.whole or not (file := files.file_of(page)):
            return []
        same = [entry for entry in self._entries if entry is not page and file in files.files_of(entry)]
        return [each for each in same if each.action != "edit" and not (each.error or each.unchanged or each.forgotten)]

    def _range(self, name: str) -> list[Entry]:
        """The pages from one handle to another, newest first."""
        first, _, last = name.partition("..")
        for table in self._tables() if last else ():
            start, end = table.by_name.get(first.strip()), table.by_name.get(last.strip())
            if start and end:
                return table.entries[table.entries.index(start) : table.entries.index(end) + 1][::-1]
        return []

    def _list(self, entries: Sequence[Entry], offset: int, limit: int) -> Recalled:
        if not entries:
            return Recalled(f"Nothing is paged out. {_USAGE}")
        limit = limit or (_LISTED if len(entries) > _LISTED else 0)
        return Recalled(
            f"Paged out, newest first. {_USAGE}\n{window('\n'.join(_lines(entries)), offset, limit, most=self._most)}"
        )

    def _found(self, matches: Sequence[Match]) -> Recalled:
        if len(matches) == 1 and not _is_long(matches[0].entry):
            return self.page(matches[0].entry)
        parts = []
        for entry, passages in matches[:MAX_PAGES]:
            parts += [*_lines([entry]), *filter(None, [self._staleness(entry)]), *passages, ""]
        more = ["Older or weaker matches are not shown: try a narrower query."] if len(matches) > MAX_PAGES else []
        return Recalled("\n".join([*parts, *more, _PASSAGES_ONLY]))

    def _missed(self, page: str, query: str) -> str:
        by_name: dict[str, Entry] = {}
        for entry in self._entries:
            for name in () if entry.forgotten else (entry.handle, files.file_of(entry).rpartition("/")[2].lower()):
                by_name.setdefault(name, entry)
        wanted = files.plain_path(page or query).rpartition("/")[2].lower()[:200]
        nearest = [by_name[name] for name in difflib.get_close_matches(wanted, by_name, _NEAREST) if name]
        if not nearest and page:
            nearest = [match.entry for match in search(page, [each for each in self._entries if not each.forgotten])]
        opening = "No page matches. Try fewer words." if query else "No page has that handle or path."
        advice = "With no arguments you get a list of all. If it was never read, read it now."
        return "\n".join([f"{opening} {_USAGE} {advice}", *(["The nearest:", *_lines(nearest)] if nearest else [])])

    def _staleness(self, entry: Entry) -> str:
        return staleness(entry, self._entries, among_agents=self._among_agents)


def _lines(entries: Sequence[Entry]) -> list[str]:
    return [f"{entry.handle} {ledger.line(entry)}" for entry in dict.fromkeys(entries)]


def _is_long(entry: Entry) -> bool:
    return len(source_of(entry).text) + len(entry.tool_call.text) > _SMALL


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


def window(text: str, offset: int, limit: int, start: int = 1, most: int = MAX_CHARACTERS) -> str:
    """So many lines of a text, from `offset` on, as far as they have at most so many characters.

    Its first line has the number `start`. A line longer than one answer counts as several.
    """
    if not offset and not limit and len(text) <= most:
        return text
    lines = [
        line[place : place + MAX_CHARACTERS]
        for line in text.split("\n")
        for place in range(0, len(line) or 1, MAX_CHARACTERS)
    ]
    first, end = max(offset, start) if offset else start, start + len(lines) - 1
    if first > end or (offset and offset + limit <= start and limit):
        return f"This page has only lines {max(start, 1)} to {end}."
    shown, size = list[str](), 0
    for line in lines[first - start : first - start + limit if limit else None]:
        size += len(line) + 1
        if size > most + 1:
            shown += [] if shown else [f"{line[:most]} [The rest of this line does not fit: search it with `query`.]"]
            break
        shown.append(line)
    last = first + len(shown) - 1
    whole = f"{end}" if start <= 1 else f"{start} to {end}"
    more = f" For more, recall with offset {last + 1}." if last < end else ""
    return "\n".join([f"Lines {max(first, 1)} to {last} of {whole}.{more}", *shown])
