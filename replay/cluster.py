"""The user's Dask cluster as an executor. Each task carries its file, so workers need no disk in common with us."""

import logging
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from typing import Self
from uuid import uuid4

from distributed import Client, Future, KilledWorker

from pager.cli.output import say
from pager.core.errors import UserError
from replay.executor import Source
from traces.read import NotATrace, contents, parent_modes

CONNECTING = 10  # seconds
DESERTED = 120  # seconds for which a cluster may have no worker, as one that scales does
_POLL = 1
_AHEAD = 4  # files for each thread of the cluster


class Cluster:
    def __init__(self, address: str) -> None:
        self._address = address
        self._checked: set[str] = set()

    def __enter__(self) -> Self:
        # What matters to the user becomes an error of ours.
        logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            if not self._address.strip():
                raise ValueError("it is empty")  # Dask would take one from its own config, or start a cluster
            self._client = Client(self._address, timeout=CONNECTING, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise UserError(
                f"No Dask scheduler answers at {self._address!r}: {str(error).rstrip('.')}. "
                "Give the address that `dask scheduler` printed, such as tcp://HOST:8786."
            ) from error
        return self

    def __exit__(self, *error: object) -> None:
        with suppress(OSError):
            self._client.close()

    def map[T](self, work: Callable[[Source], T], sources: Sequence[Source]) -> Iterator[T]:
        pending: deque[Callable[[], T]] = deque()
        with self._explained():
            ahead = _AHEAD * self._threads() if sources else 0
            for source in sources:
                pending.append(self._start(work, source))
                if len(pending) > ahead:
                    yield pending.popleft()()
            while pending:
                yield pending.popleft()()

    def _start[T](self, work: Callable[[Source], T], source: Source) -> Callable[[], T]:
        try:
            task = partial(work, replace(source, data=contents(source.path), parent_modes=parent_modes(source.path)))
        except (OSError, NotATrace):
            return partial(work, source)  # which says, from here, why it can't be read
        # Not scattered: the scheduler can give a task to another worker, but data dies with the one that held it.
        return partial(self._result, self._client.submit(task, key=f"ctxpager-{uuid4().hex}"))

    def _result[T](self, future: "Future[T]") -> T:
        while True:
            with suppress(TimeoutError):
                return future.result(_POLL)
            self._threads()

    def _threads(self) -> int:
        """Waits until there is one."""
        for waited in range(0, DESERTED, _POLL):
            if workers := self._client.nthreads():
                self._check(set(workers) - self._checked)
                return int(sum(workers.values()))
            if not waited:
                say(f"Waiting for a worker to join {self._address}.")
            time.sleep(_POLL)
        raise UserError(f"The cluster has no workers. Start one with `dask worker {self._address}`.")

    def _check(self, workers: set[str]) -> None:
        ours = version("ctxpager")
        found = self._client.run(version, "ctxpager", workers=list(workers), on_error="return") if workers else {}
        for worker, theirs in found.items():
            if isinstance(theirs, PackageNotFoundError | str) and theirs != ours:
                raise UserError(f"The worker {worker} lacks ctxpager {ours}. Install that release on every worker.")
        self._checked |= workers

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            raise UserError("One file killed several workers. Give them more memory, or leave it out.") from error
        except (OSError, CancelledError) as error:
            raise UserError(f"The scheduler at {self._address} has gone. Start it, and run this again.") from error
        except Exception as error:
            if isinstance(error, UserError):
                raise
            raise UserError(
                f"The cluster failed: {error!r}. "
                "Check that its scheduler and workers have the same Python, ctxpager and policies as this machine."
            ) from error
