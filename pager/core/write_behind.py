"""The thread that writes behind: the store, the project memory, captures and the sessions' status each have one."""

import threading
from collections.abc import Callable

_LINGER = 30.0  # seconds for which a thread without work stays. A gateway has several for each of its users


class WriteBehind:
    """A thread that does some work a moment after it is woken, so that no request waits for a disk.

    `work` returns the seconds after which it wants to run again even if nobody wakes it, or None. What is left when
    the thread is closed is for its owner to write.
    """

    def __init__(self, name: str, work: Callable[[], float | None], delay: float = 0.0) -> None:
        """`delay` lets the request leave first, and gathers several wakings into one."""
        self._name, self._work, self._delay = name, work, delay
        self._woken, self._closed = threading.Event(), threading.Event()
        self._thread: threading.Thread | None = None
        self._starting = threading.Lock()

    def wake(self) -> None:
        """Have the work done soon. It never waits for that."""
        with self._starting:
            self._woken.set()
            if not self._thread and not self._closed.is_set():
                self._thread = threading.Thread(target=self._run, name=self._name, daemon=True)
                self._thread.start()

    def rest(self, seconds: float) -> None:
        """For the work itself: let so long pass, woken or not, unless the thread is closed meanwhile."""
        self._closed.wait(seconds)

    def close(self) -> None:
        """End the thread, once the work that is under way is done."""
        with self._starting:
            self._closed.set()
            self._woken.set()
            thread = self._thread
        if thread:
            thread.join()

    def _run(self) -> None:
        again: float | None = None
        while not self._closed.is_set():
            if self._woken.wait(_LINGER if again is None else again):
                self.rest(self._delay)
                self._woken.clear()
            elif again is None and self._retire():
                return
            if not self._closed.is_set():
                again = self._work()

    def _retire(self) -> bool:
        with self._starting:
            if not self._woken.is_set():
                self._thread = None
            return self._thread is None
