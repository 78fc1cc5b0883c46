"""The users of a running gateway, as the store last listed them. While it can't be read, that list holds."""

import threading
import time
from contextlib import suppress

from pager.core.write_behind import WriteBehind
from pager.store.failures import StoreFailure
from pager.store.storage import Storage
from pager.store.users import User, all_users, hash_of

_EVERY = 1.0  # seconds between readings, and so about how long a removed token still works


class Team:
    """Finds users by their tokens, and the members of their groups. Threads may share it."""

    def __init__(self, storage: Storage) -> None:
        self.has_users = False  # or ever had: to remove the last must not open the gateway to all
        self.is_reachable = True  # the store, at the last reading
        self._storage = storage
        self._by_token: dict[bytes, User] = {}
        self._by_name: dict[str, User] = {}
        self._began = 0.0  # the last reading
        self._reading = threading.Lock()
        self._watcher = WriteBehind("users", self._watch)

    def watch(self) -> None:
        """Read the list, and go on doing so until this is closed. Raises `StoreFailure`."""
        self._read()
        self._watcher.wake()

    def refresh(self, asked: float | None = None) -> None:
        """Read the list, for a token that may have just been made. Any reading begun since it was `asked` will do."""
        asked = time.monotonic() if asked is None else asked
        with self._reading, suppress(StoreFailure):
            if self._began < asked:
                self._read()

    def holder_of(self, token: bytes) -> str | None:
        """The name of the user who has this token."""
        user = self._by_token.get(hash_of(token))
        return user.name if user else None

    def peers_of(self, name: str) -> list[str] | None:
        """The other members of a user's group. None if they are in none."""
        users = self._by_name
        if name not in users or not (group := users[name].group):
            return None
        return [other.name for other in users.values() if other.group == group and other.name != name]

    def close(self) -> None:
        """Stop watching."""
        self._watcher.close()

    def _read(self) -> None:
        self._began = time.monotonic()
        try:
            users = self._storage.look_up(all_users)
        except StoreFailure:
            self.is_reachable = False
            raise
        self._by_token = {user.token_hash: user for user in users if user.token_hash}
        self._by_name = {user.name: user for user in users}
        self.has_users, self.is_reachable = self.has_users or bool(users), True

    def _watch(self) -> float:
        self.refresh()
        return _EVERY
