"""Noticing which pages the model goes back to. Going back to one that is out is a fault, of one of four kinds:

- recall: it calls the recall tool.
- repeat: it makes a folded call again.
- unchanged: it reads a file again, and the client points to a reading that is out.
- use: its tool call has a name of the project's that only folded pages have, or its edit of a folded file fails.

An *echo* is a call that has only ordinary words from a folded page, such as "server-side". The policy takes it as a
sign that the page's subject is back. But the model lacked nothing, so it is not reported as a fault.
"""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import islice, takewhile
from typing import Literal, NamedTuple

from pager.core.history import Block
from pager.core.own_names import shows_as_own, uses_as_name
from pager.engine.pages.entry import Entry, Exchange
from pager.engine.pages.hints import hint_in
from pager.engine.plan.parts import PageKey
from pager.engine.plan.plan import Plan

type FaultKind = Literal["recall", "repeat", "unchanged", "use", "echo"]

_RECENT = 128  # so many pages of one file or name are looked at, which keeps the work linear
_HABIT = 3  # calls


class Fault(NamedTuple):
    """One time that the model went back to a page that was out."""

    call: int
    kind: FaultKind


class Faults:
    """Keeps the `used`, `uses`, `habits`, `faulted` and `superseded` of every page up to date."""

    def __init__(self) -> None:
        self._said: set[str] = set()  # names in the text that never leaves
        self._pages_with: dict[str, list[Entry]] = {}  # the pages that have each name, oldest first
        self._written: dict[str, tuple[int, Entry]] = {}  # how many calls wrote each name, and the last
        self._same_call: dict[tuple[str, str], Entry] = {}
        self._faulted_files: dict[str, int] = {}
        self.files: dict[str, list[Entry]] = {}
        self.found: list[Fault] = []
        self.repeats: set[PageKey] = (
            set()
        )  # the pages that only bring back one that was out, or a tool that we deferred
        self.calls: list[int] = []  # those with a fault or an echo

    def hear(self, blocks: Iterable[Block]) -> None:
        """Note the names in text that never leaves, which the model needs no page for."""
        for block in blocks:
            self._said |= block.names

    def see(self, exchange: Exchange, plan: Plan) -> None:
        """Note which pages a new exchange goes back to, and then add its own."""
        for entry in exchange.entries:
            if kind := self._fault(entry, plan):
                self.found.append(Fault(entry.born, kind))
            if kind in ("repeat", "unchanged"):
                self.repeats.add(entry.key)
        if self.found and self.found[-1].call == exchange.call:
            self.calls.append(exchange.call)
        for entry in exchange.entries:
            self._follow_file(entry)
            self._follow_habits(entry)
            self.index(entry)

    def at(self, call: int) -> list[Fault]:
        """The faults of this call, which must be the newest."""
        newest = takewhile(lambda fault: fault.call == call, reversed(self.found))
        return [fault for fault in newest if fault.kind != "echo"]

    def files_at(self, call: int) -> list[str]:
        """The files that this call, the newest, had to bring back."""
        return [file for file, faulted in self._faulted_files.items() if faulted == call]

    def index(self, entry: Entry) -> None:
        """Note which names a page has."""
        pages = self._pages_with
        entry.names = len(entry.shown.names.difference(self._said, self._written))
        for name in entry.tool_call.names | entry.shown.names:
            if name in pages:
                pages[name].append(entry)
            else:
                pages[name] = [entry]

    def referent(self, unchanged: Entry) -> Entry | None:
        """The reading that the client's "file unchanged" points to."""
        pages = self._before(unchanged)
        reads = [page for page in pages if page.action == "read" and not page.unchanged]
        same = [page for page in reads if page.tool_call.arguments == unchanged.tool_call.arguments]
        return next(reversed(same or reads or pages), None)

    def _before(self, entry: Entry) -> list[Entry]:
        """The latest pages of its file that did not fail."""
        pages = self.files.get(entry.target, [])
        end = bisect_left(pages, entry.born, key=lambda page: page.born)
        return [page for page in pages[max(end - _RECENT, 0) : end] if not page.error]

    def _fault(self, entry: Entry, plan: Plan) -> FaultKind | None:
        def is_out(page: Entry) -> bool:
            out = plan.out.get(page.key)
            return out is not None and out.left < entry.born

        if entry.action == "recall":
            if hint_in(entry.tool_call.arguments) and not entry.recalled:
                return None
            entry.target = entry.recalled.file if entry.recalled else ""
            self._mark(entry.born, [entry])
            return "recall"
        missing = self._follow_names(entry, plan)
        signature = (entry.tool, repr(entry.tool_call.arguments))
        earlier, self._same_call[signature] = self._same_call.get(signature), entry
        if entry.unchanged:
            if (page := self.referent(entry)) and is_out(page):
                self._mark(entry.born, [entry])
                return "unchanged"
        elif earlier and not entry.error:
            earlier.superseded = True
            # A command that now gives another result had to be run again anyway.
            if is_out(earlier) and earlier.result.text == entry.result.text and entry.action not in ("edit", "write"):
                self._mark(entry.born, [entry])
                return "repeat"
        self._mark(entry.born, missing.values())
        if entry.action == "edit" and entry.error and (pages := self._before(entry)) and all(map(is_out, pages)):
            self._mark(entry.born, pages)
            return "use"
        if not missing:
            return None
        return "use" if any(self._is_needed(name, entry) for name in missing) else "echo"

    def _is_needed(self, name: str, entry: Entry) -> bool:
        """Whether the call could hardly have had this name without one of the pages."""
        pages = self._pages_with[name][-_RECENT:]
        texts = (block.text for page in pages for block in (page.tool_call, page.shown))
        return uses_as_name(entry.tool_call, name) and any(shows_as_own(text, name) for text in texts)

    def _follow_names(self, entry: Entry, plan: Plan) -> dict[str, Entry]:
        """Credit the pages that the call quotes from. Returns the names that were out, each with its newest page."""
        missing = {}
        for name in entry.tool_call.names:
            if (pages := self._pages_with.get(name)) and name not in self._said:
                _use(pages[-1], entry.born)
                if pages[-1].key not in plan.out:
                    continue
                if not any(_shows(page, name, plan, entry.born) for page in islice(reversed(pages), _RECENT)):
                    missing[name] = pages[-1]
        return missing

    def _follow_habits(self, entry: Entry) -> None:
        for name in entry.tool_call.names - self._said:
            count, last = self._written.get(name, (0, entry))
            if count >= _HABIT:
                last.habits -= 1
            if count + 1 >= _HABIT:
                entry.habits += 1
            self._written[name] = count + 1, entry

    def _mark(self, call: int, pages: Iterable[Entry]) -> None:
        for page in pages:
            page.faulted = call
            if page.file:
                self._faulted_files[page.file] = call

    def _follow_file(self, entry: Entry) -> None:
        if not entry.file:
            return
        pages = self.files.setdefault(entry.file, [])
        entry.faulted = max(entry.faulted, self._faulted_files.get(entry.file, 0))
        whole = entry.whole
        for page in islice(reversed(pages), _RECENT):
            if page.superseded and page.whole:
                break  # and so is all before it
            _use(page, entry.born)
            page.faulted = max(page.faulted, entry.faulted)
            page.superseded |= whole
        pages.append(entry)


def _use(page: Entry, call: int) -> None:
    if page.used != call and page.born != call:
        page.used, page.uses = call, page.uses + 1


def _shows(page: Entry, name: str, plan: Plan, call: int) -> bool:
    out = plan.out.get(page.key)
    return out is None or out.left >= call or name in out.line or (not out.run and name in page.tool_call.names)
