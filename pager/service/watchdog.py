"""A time limit on a policy, which may be anyone's code."""

import threading
from concurrent.futures import Future
from queue import SimpleQueue

from policies import Decision, Moment, Policy

LIMIT = 1.0  # seconds
_MAX_THREADS = 4  # a thread that hangs can't be stopped, so no more are spent on it than this

type _Job = tuple[Moment, Future[Decision]]


class Watched:
    """A policy that raises `TimeoutError` rather than keep a request waiting."""

    def __init__(self, policy: Policy, limit: float = LIMIT) -> None:
        self._policy = policy
        self._limit = limit
        self._jobs: SimpleQueue[_Job] = SimpleQueue()
        self._overdue: list[Future[Decision]] = []
        # Not an executor's threads: Python waits for those when it exits.
        for _ in range(_MAX_THREADS):
            threading.Thread(target=self._work, name="policy", daemon=True).start()

    def decide(self, moment: Moment) -> Decision:
        """The policy's decision, if it comes in time."""
        self._overdue = [job for job in self._overdue if not job.done()]
        if len(self._overdue) >= _MAX_THREADS:
            raise TimeoutError
        decision: Future[Decision] = Future()
        self._jobs.put((moment, decision))
        try:
            return decision.result(self._limit)
        except TimeoutError:
            if not decision.cancel():
                self._overdue.append(decision)
            raise

    def _work(self) -> None:
        while True:
            self._run(*self._jobs.get())

    def _run(self, moment: Moment, decision: Future[Decision]) -> None:
        if decision.set_running_or_notify_cancel():
            try:
                decision.set_result(self._policy.decide(moment))
            except BaseException as error:  # sys.exit() too
                decision.set_exception(error if isinstance(error, Exception) else RuntimeError())
