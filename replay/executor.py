"""Where the work on each file is done. Work and results are pickled, so both must be small and free of closures."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from multiprocessing.context import BaseContext
from pathlib import Path
from typing import Protocol, Self

from pager.core.errors import UserError
from traces.modes import Modes
from traces.read import parse, read
from traces.trace import Trace

_AHEAD = 16  # files for each worker that may be done before an earlier, longer one
_YOUNG_OBJECTS = 100_000  # a script is many objects that all live until its end, so looking for garbage finds none


@dataclass(frozen=True, slots=True)
class Source:
    """One file to work on."""

    path: Path
    repeated: frozenset[str] = frozenset()  # the calls that an earlier file also has
    data: bytes | None = None  # the file's bytes, for a worker that doesn't share the disk
    parent_modes: Modes = ()  # for such a worker too

    def traces(self) -> list[Trace]:
        return read(self.path) if self.data is None else parse(str(self.path), self.data, self.parent_modes)


class Executor(Protocol):
    def map[T](self, work: Callable[[Source], T], sources: Sequence[Source]) -> Iterator[T]:
        """The results in the order of `sources`. Only a few are held at a time."""


class LocalPool:
    """A process for each core, started when there is first more than one file, and kept until the pool is left."""

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers or _cores()
        self._pool: ProcessPoolExecutor | None = None

    def __enter__(self) -> Self:
        self._thresholds = gc.get_threshold()
        gc.set_threshold(_YOUNG_OBJECTS)
        return self

    def __exit__(self, *error: object) -> None:
        gc.set_threshold(*self._thresholds)
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def map[T](self, work: Callable[[Source], T], sources: Sequence[Source]) -> Iterator[T]:
        if self.workers == 1 or len(sources) <= 1:
            yield from map(work, sources)
            return
        self._pool = self._pool or ProcessPoolExecutor(self.workers, _way_to_start(), _begin)
        pending: deque[Future[T]] = deque()
        try:
            for source in sources:
                pending.append(self._pool.submit(work, source))
                if len(pending) > _AHEAD * self.workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        except BrokenProcessPool as error:
            raise UserError(
                "A worker was killed, perhaps for lack of memory. Try without the largest files."
            ) from error


def _way_to_start() -> BaseContext:
    """A forked worker need not import the engine again. But forking is safe only on Linux, and with no other thread."""
    may_fork = sys.platform == "linux" and threading.active_count() == 1
    return multiprocessing.get_context("fork" if may_fork else "spawn")


def _cores() -> int:
    if sys.platform == "win32":
        return min(os.cpu_count() or 1, 61)  # a pool there refuses more
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _begin() -> None:
    gc.set_threshold(_YOUNG_OBJECTS)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends a worker at once, with no traceback
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
