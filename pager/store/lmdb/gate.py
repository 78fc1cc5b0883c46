"""A lock that any number of readers share, and that is shut for the moment in which LMDB's map is resized or closed."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

_POLITENESS = 1.0  # seconds for which new readers still pass a thread that is waiting to shut it


class Gate:
    """Keeps readers and a change of the map apart. The thread that has shut it may still read."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._readers: Counter[int] = Counter()  # by thread
        self._shut_by: int | None = None

    @contextmanager
    def passed(self) -> Iterator[None]:
        """Let a reader in. It waits for no other reader."""
        thread = threading.get_ident()
        with self._changed:
            while self._shut_by not in (None, thread) and thread not in self._readers:
                self._changed.wait()
            self._readers[thread] += 1
        try:
            yield
        finally:
            with self._changed:
                self._readers[thread] -= 1
                if not self._readers[thread]:
                    del self._readers[thread]
                    self._changed.notify_all()

    @contextmanager
    def shut(self) -> Iterator[None]:
        """Keep readers out, once no other thread reads. The caller sees to it that only one thread does this."""
        thread = threading.get_ident()

        def is_alone() -> bool:
            return self._readers.keys() <= {thread}

        with self._changed:
            self._changed.wait_for(is_alone, _POLITENESS)  # so that a slow reader does not delay the quick ones
            before, self._shut_by = self._shut_by, thread
            self._changed.wait_for(is_alone)
        try:
            yield
        finally:
            with self._changed:
                self._shut_by = before
                self._changed.notify_all()
