"""The titles of conversations, kept between requests, since to find one may take reading all its messages."""

import time
from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

from pager.reports.inventory import Inventory, Listed
from pager.reports.titles import titled

_PATIENCE = 0.1  # seconds, after which a request does without the titles that are not known yet
_BATCH = 10


class _Found(NamedTuple):
    title: str
    noted: float  # the time of the conversation's last event then


class KnownTitles:
    """Threads may share it. A title is looked for again once its conversation has gone on."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._by_epoch: dict[int, dict[str, _Found]] = {}

    def look_for(self, listed: Sequence[Listed]) -> int:
        """Find the titles of the first so many of these. Returns the number that are left for a later request."""
        known, until = self._known(), time.monotonic() + _PATIENCE
        due = [each for each in listed if each.id not in known or known[each.id].noted != each.summary.noted]
        for batch in batched(due, _BATCH):
            known |= {each.id: _Found(each.title, each.summary.noted) for each in titled(self._inventory, batch)}
            if time.monotonic() > until:
                break
        return len([each for each in listed if each.id not in known])

    def given_to(self, listed: Sequence[Listed]) -> list[Listed]:
        """The same conversations, with the titles that are known."""
        known = self._known()
        return [each._replace(title=known[each.id].title) if each.id in known else each for each in listed]

    def _known(self) -> dict[str, _Found]:
        """Nothing from before the last `forget`, which may have erased a prompt."""
        epoch = self._inventory.storage.epoch
        known = self._by_epoch.get(epoch, {})
        self._by_epoch = {epoch: known}
        return known
