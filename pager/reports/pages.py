"""Finding pages among many conversations. Each is read in a transaction of its own, so proxies can reuse space."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from pager.core.errors import UserError
from pager.dialects.known import DIALECTS
from pager.reports.inventory import Inventory, Listed, not_found
from pager.reports.stored import Stored, StoredPage
from pager.store import page_index
from pager.store.failures import StoreFailure
from pager.store.transaction import Transaction

_AT_WORK = 3  # conversations
_SUGGESTED = 20_000  # the latest names, among which the nearest are sought
_MANY = 20  # conversations
_SLICE = 0.1  # seconds for which indexing keeps proxies from writing
_AROUND = 60  # characters before and after a match


def within[T](inventory: Inventory, listed: Listed, work: Callable[[Stored], T]) -> T | None:
    return inventory.read(lambda transaction: work(Stored(transaction, listed)))


def all_pages(inventory: Inventory, listed: Iterable[Listed]) -> Iterator[StoredPage]:
    for each in listed:
        yield from within(inventory, each, Stored.pages) or ()


def find_page(inventory: Inventory, listed: Sequence[Listed], name: str) -> StoredPage:
    """By its handle or its call's id. The likeliest and cheapest places are tried first."""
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


def search(
    inventory: Inventory, listed: Sequence[Listed], text: str, say: Callable[[str], None]
) -> Iterator[tuple[StoredPage, str]]:
    """The pages that contain the text in any case, each with its first match in its line."""
    pattern, wanted = re.compile(re.escape(text), re.IGNORECASE), page_index.Search(text, DIALECTS)
    by_id = {each.id: each for each in listed}

    def pages_if_found(transaction: Transaction) -> list[StoredPage]:
        return Stored(transaction, by_id[name]).pages() if wanted.is_in(transaction, name) else []

    suspects = inventory.read(lambda transaction: wanted.suspects(transaction, list(by_id))) or []
    if (late := len([each for each in suspects if each.is_behind])) > _MANY:
        say(f"{late:,} conversations are not in the index yet. They are added as they are read, which is slow once.")
    for name, is_behind in suspects:
        if is_behind:
            _index(inventory, name)
        for page in inventory.read(pages_if_found) or ():
            if match := next(filter(None, map(pattern.search, reversed(page.texts))), None):
                before = match.string[max(match.start() - _AROUND, 0) : match.start()].rpartition("\n")[2]
                after = match.string[match.end() : match.end() + _AROUND].partition("\n")[0]
                yield page, before + match[0] + after


def _index(inventory: Inventory, conversation: str) -> None:
    """For the next search. If the store can't be written now, this one does without."""
    with suppress(StoreFailure):
        storage = inventory.storage
        while not page_index.catch_up(storage, DIALECTS, conversation, patience=0, until=time.monotonic() + _SLICE):
            time.sleep(_SLICE / 10)
