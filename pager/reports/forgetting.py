"""Erasing from a store, and from every archive that it has written."""

from collections import Counter

from pager.dialects.known import DIALECTS
from pager.reports.inventory import Inventory, Listed
from pager.store import archive, removal
from pager.store.summaries import Summary


class Forgetting:
    """Erases one user's records. The store comes first, so that nothing of them can be archived afterwards."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory, storage = inventory, inventory.storage
        folders = storage.for_user("").read(archive.folders) if storage.exists() else []
        self._archives = [folder for folder in folders if folder.is_dir()]
        self.out_of_reach = [folder for folder in folders if folder not in self._archives]
        self.places = [storage.location, *map(str, self._archives)]

    @property
    def archived(self) -> list[Listed]:
        return [Listed(each.conversation, Summary()) for each in self._files()]

    def count_text(self, text: str) -> dict[str, int]:
        """How many pages hold a text, by conversation."""
        stored = self._inventory.read(lambda transaction: removal.count_text(transaction, DIALECTS, text))
        return self._with_archived(stored or {}, text, only_count=True)

    def erase_text(self, text: str) -> dict[str, int]:
        """Erase those pages, and return the same."""
        return self._with_archived(removal.forget_text(self._inventory.storage, DIALECTS, text), text, only_count=False)

    def erase_conversations(self, names: set[str]) -> None:
        removal.forget_conversations(self._inventory.storage, names)
        for each in self._files():
            if each.conversation.id in names:
                archive.remove(each.path)

    def _with_archived(self, stored: dict[str, int], text: str, *, only_count: bool) -> dict[str, int]:
        counts = Counter(stored)
        for each in self._files():
            counts[each.conversation.id] += archive.forget_text(each.path, text, only_count=only_count)
        return dict(+counts)

    def _files(self) -> list[archive.Archived]:
        return list(archive.files(self._archives, self._inventory.user))
