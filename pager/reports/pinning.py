"""`pin` and `unpin`: finding the page or the file that a name stands for, and saying what became of it."""

from collections.abc import Iterator, Sequence
from os.path import isdir, isfile
from pathlib import Path
from typing import Any, NamedTuple

from pager.core.errors import UserError
from pager.core.projects import full_path
from pager.engine.pages.pins import file_pin, files_of
from pager.home.folder import expanded
from pager.reports.inventory import Inventory, Listed, NotFound
from pager.reports.pages import all_pages, find_page
from pager.reports.stored import StoredPage
from pager.store.transaction import Transaction


class Pinning(NamedTuple):
    """A pin that has just been set or taken away."""

    conversation: str
    path: str  # empty for the pin of a single page
    page: StoredPage | None  # that page, or the file's newest; None if the file has not been read yet
    pinned: bool
    was_pinned: bool

    def fields(self) -> dict[str, Any]:
        own = {"conversation": self.conversation, "pinned": self.pinned}
        return (self.page.brief() if self.page else own) | {"path": self.path or None}

    def lines(self) -> Iterator[str]:
        done = "Pinned" if self.pinned else "Unpinned" if self.was_pinned else "It was not pinned:"
        if self.page and not self.path:
            yield "{done} {handle} {line}".format(done=done, **self.page.brief())
        else:
            yield f"{done} {self.path} in the conversation {self.conversation}."
        if not self.pinned:
            if self.page and self.page.pinned:
                yield "It still stays, because it is pinned by its handle and by its path. Unpin the other too."
        elif not self.page:
            yield "The agent has not read it yet. Once it has, it will stay."
        elif self.page.state in ("out", "earlier"):
            yield f"It is not in the context now. Ask the model to recall {self.page.entry.handle}, and that will stay."


def set_pin(inventory: Inventory, listed: Sequence[Listed], name: str, *, pinned: bool) -> Pinning:
    """Pin a file by its path, or a page by its handle or its call's id, or let either go."""
    if not listed:
        raise UserError(inventory.emptiness)
    owner = _owner(listed, name)
    if path := _file_meant(inventory, owner, name):
        pin = file_pin(path)
    else:
        page = _page_meant(inventory, listed, name)
        owner, pin = next(each for each in listed if each.id == page.conversation), page.entry.handle

    def write(transaction: Transaction) -> bool:
        before = transaction.pinned(owner.id)
        others = [each for each in before if each != pin]
        transaction.set_pinned(owner.id, [*others, pin] if pinned else others)
        return pin in before

    was_pinned = inventory.storage.write(write, durable=True)
    newest = _newest_pages(inventory, owner).get(path) if path else find_page(inventory, [owner], name)
    return Pinning(owner.id, path, newest, pinned, was_pinned)


def _owner(listed: Sequence[Listed], name: str) -> Listed:
    """The conversation for a path: the latest in a project that has it, and a subagent's only if there is no other."""

    def is_apart(each: Listed) -> bool:
        return not (each.conversation.project and Path(_from_here(name)).is_relative_to(each.conversation.project))

    return min(listed, key=lambda each: (bool(each.conversation.agent), is_apart(each)))


def _file_meant(inventory: Inventory, owner: Listed, name: str) -> str:
    """A file as seen from here, or else the one of the conversation's whose path ends so. Empty if there is none."""
    known, path = _newest_pages(inventory, owner), _from_here(name)
    if path in known or isfile(expanded(name)):  # noqa: PTH113 (pathlib raises for a name that is too long)
        return path
    endings = sorted(each for each in known if each.endswith(f"/{name}"))
    if len(endings) > 1:
        raise UserError(f"Several files end with {name}: {', '.join(endings[:4])}. Give more of the path.")
    return "".join(endings)


def _page_meant(inventory: Inventory, listed: Sequence[Listed], name: str) -> StoredPage:
    try:
        return find_page(inventory, listed, name)
    except NotFound:
        if name.replace("_", "").replace("-", "").isalnum() and not isdir(name):  # noqa: PTH112
            raise
    remedy = "Name one file. For folders and patterns, see [pins] in the config."
    raise UserError(f"There is no file {name!r}, here or in the conversation. {remedy}")


def _newest_pages(inventory: Inventory, owner: Listed) -> dict[str, StoredPage]:
    """For each file of a conversation, by its full path."""
    pages = reversed(list(all_pages(inventory, [owner])))
    return {path: page for page in pages for path in files_of(page.entry, owner.conversation.project)}


def _from_here(name: str) -> str:
    return full_path(str(expanded(name)), str(Path.cwd()))
