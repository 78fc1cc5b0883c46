"""Each user's share of a gateway's workers, so that one user's flood does not stall the others."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import nullcontext

AT_WORK = 2  # requests of one user that are in the engine at once
WAITING = 32  # and those that may be arriving or waiting for it, each with its body in memory


class Shares:
    """Runs work on the workers. Only the event loop uses it. A proxy without users gives its one user all of them."""

    def __init__(self, workers: Executor) -> None:
        self.running = 0  # pieces of work that have not ended
        self._workers = workers
        self._turns: defaultdict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(AT_WORK))
        self._waiting: Counter[str] = Counter()

    def enter(self, user: str) -> bool:
        """Count a request that has to be held, unless the user has too many. Then it must be refused."""
        if user and self._waiting[user] >= WAITING:
            return False
        self._waiting[user] += 1
        return True

    def leave(self, user: str) -> None:
        """That request has been sent on, or has ended."""
        self._waiting[user] -= 1

    async def run[T](self, user: str, work: Callable[[], T]) -> T:
        """Run `work` when it is this user's turn."""
        self.running += 1
        try:
            async with self._turns[user] if user else nullcontext():
                return await asyncio.get_running_loop().run_in_executor(self._workers, work)
        finally:
            self.running -= 1
