"""Which conversations have been edited. It outlasts their records, since their thinking is bound to our views.

The list is a file beside the store, with eight bytes of a hash for each conversation. It is read only when a history
comes that the store doesn't know. Replicas share no folder, so a store on a server has the list too, as a table.
"""

import os
from contextlib import suppress
from pathlib import Path

from pager.core.history import digest

_MARK = 8  # bytes


class Edited:
    """One user's list. Where the file can't be had, the API's rejection tells us instead."""

    def __init__(self, home: Path, user: str) -> None:
        self._path, self._user = home / "edited", user
        self._added: set[bytes] = set()

    def add(self, first_head: bytes) -> None:
        """Note the conversation whose history begins so."""
        if (mark := self._mark(first_head)) not in self._added:
            with suppress(OSError), open(self._path, "ab", opener=_private) as file:
                file.write(mark)
            self._added.add(mark)

    def __contains__(self, first_head: bytes) -> bool:
        with suppress(OSError):
            return self._mark(first_head) in self._path.read_bytes()
        return False

    def _mark(self, first_head: bytes) -> bytes:
        return digest("edited", self._user, first_head)[:_MARK]


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
