"""Finding pages among many conversations. Each is read in a transaction of its own, so proxies can reuse space."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from pager.core.errors import UserError
from pager.reports.inventory import Inventory, Listed, not_found
from pager.reports.stored import Stored, StoredPage
from pager.store.tables import Tables, prefix

_AT_WORK = 3  # conversations
_SUGGESTED = 20_000  # the latest names, among which the nearest are sought
_AROUND = 60  # characters before and after a match


def within[T](inventory: Inventory, listed: Listed, work: Callable[[Stored], T]) -> T | None:
    return inventory.read(lambda tables: work(Stored(tables, listed)))


def all_pages(inventory: Inventory, listed: Iterable[Listed]) -> Iterator[StoredPage]:
    for each in listed:
        yield from within(inventory, each, Stored.pages) or ()


def find_page(inventory: Inventory, listed: Sequence[Listed], name: str) -> StoredPage:
    """By its handle or its call's id. There is no index, so the likeliest and cheapest places are tried first."""
    if not listed:
        raise UserError(inventory.emptiness)
    seen: set[str] = set()

    def candidates() -> Iterator[Listed]:
        yield from listed[:_AT_WORK]
        yield from (each for each in listed[_AT_WORK:] if within(inventory, each, lambda stored: stored.has_out(name)))
        for each in listed:
            names = within(inventory, each, Stored.names) or set()
            seen.update(names if len(seen) < _SUGGESTED else ())
            if name in names or name.lower() in names:
                yield each

    for page in all_pages(inventory, candidates()):
        if name.lower() == page.entry.handle or name == page.entry.tool_call.call_id:
            return page
    raise not_found("page", name, seen - {name}, "`ctxpager pages list` shows the handles.")


def search(inventory: Inventory, listed: Sequence[Listed], text: str) -> Iterator[tuple[StoredPage, str]]:
    """The pages that hold the text in any case, each with its first match in its line."""
    pattern = re.compile(re.escape(text), re.IGNORECASE)
    word = max(re.findall("[a-z0-9]+", text.lower()), key=len, default="").encode()
    for each in listed:
        for page in within(inventory, each, lambda stored: stored.pages() if stored.may_hold(word) else []) or ():
            if match := next(filter(None, map(pattern.search, reversed(page.texts))), None):
                before = match.string[max(match.start() - _AROUND, 0) : match.start()].rpartition("\n")[2]
                after = match.string[match.end() : match.end() + _AROUND].partition("\n")[0]
                yield page, before + match[0] + after


def set_pin(inventory: Inventory, page: StoredPage, *, pinned: bool) -> None:
    def write(tables: Tables) -> None:
        others = [handle for handle in tables.pinned(page.conversation) if handle != page.entry.handle]
        tables.put("pins", prefix(page.conversation), others + [page.entry.handle] * pinned)

    with inventory.explaining("write"):
        inventory.database.write(write, sync=True)
