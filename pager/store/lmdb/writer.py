"""Write transactions that can be given up while they wait for LMDB's own lock.

That lock has no time limit. Our writers hold the folder's lock first, so it is free unless another program has it, or
a writer was killed on a system that does not release it then, as macOS doesn't. A transaction must end on the thread
that began it, so each runs on a thread of its own, which is left behind if the lock does not come. Such a thread never
writes: a write that was given up must not land later, when its request has gone on without it.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait

import lmdb

from pager.store.storage import PATIENCE

_LOOKS = 5  # several short waits, so that one long pause of our whole process is not taken for a held lock


class Writer:
    """Runs the write transactions of one open file. Only one thread may use it at a time."""

    def __init__(self, env: lmdb.Environment) -> None:
        self._env = env
        self._left_behind: threading.Thread | None = None
        self._waiting_since = 0.0

    @property
    def is_stuck(self) -> bool:
        """Whether a thread is still waiting for the lock. Until it has had it, the file can't be resized or closed."""
        return bool(self._left_behind and self._left_behind.is_alive())

    def wait_until_free(self) -> None:
        """Give a thread that is still waiting for the lock a moment to get it. Raises `LockStuck` if it doesn't."""
        if self._left_behind:
            self._left_behind.join(PATIENCE)
        if self.is_stuck:
            raise self._stuck()

    def run[T](self, work: Callable[[lmdb.Transaction], T]) -> T:
        """Run `work` and commit, or raise `LockStuck` and never run it."""
        if self.is_stuck:
            raise self._stuck()
        outcome: Future[T] = Future()
        # Not an executor's thread: Python waits for those when it exits.
        thread = threading.Thread(target=self._transact, args=(work, outcome), name="transaction", daemon=True)
        self._waiting_since = time.monotonic()
        thread.start()
        try:
            for _ in range(_LOOKS):
                wait([outcome], PATIENCE / _LOOKS)
        finally:  # also at a Ctrl-C: the caller's locks must outlast a transaction that has begun
            if outcome.cancel():
                self._left_behind = thread
            else:
                thread.join()
        if outcome.cancelled():
            raise self._stuck()
        return outcome.result()

    def _stuck(self) -> "LockStuck":
        return LockStuck(time.monotonic() - self._waiting_since)

    def _transact[T](self, work: Callable[[lmdb.Transaction], T], outcome: Future[T]) -> None:
        try:
            with self._env.begin(write=True) as transaction:
                if not outcome.set_running_or_notify_cancel():
                    return
                result = work(transaction)
        except BaseException as error:
            if outcome.running() or outcome.set_running_or_notify_cancel():
                outcome.set_exception(error)
        else:
            outcome.set_result(result)


class LockStuck(TimeoutError):
    """LMDB's own lock is held, though not by a ctxpager that is writing."""

    def __init__(self, seconds: float) -> None:
        super().__init__(0, "Another program is holding it, or a killed one was")
        self.seconds = seconds  # for which it has been waited for
