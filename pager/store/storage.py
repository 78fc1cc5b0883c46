"""The storage interface: all that a back end must give, and all that the rest of the program may assume of one."""

from collections.abc import Callable
from typing import Protocol, Self

import msgspec

from pager.home.config import StoreLimits
from pager.store.tables import Erasure
from pager.store.transaction import Transaction

PATIENCE = 0.15  # seconds that a proxy waits for another process to let it write
OPEN_AND_CLOSE_PATIENCE = 5.0  # the same at its start and its end, when no request waits with it
COMMAND_PATIENCE = 60.0  # and that a command waits: imports and rewrites take long


class Report(msgspec.Struct):
    """What a check of the whole store found. The fields are keys of `ctxpager check --json`."""

    bytes: int = 0
    conversations: int = 0
    messages: int = 0
    records: int = 0
    damage: str = ""  # the first that was found; the store has then been replaced by what could be saved
    incomplete: list[str] = []  # the conversations of which a message or a plan is known to be missing


class Storage(Protocol):
    """One user's part of a store. Threads may share it, and processes may share what is behind it.

    Its methods raise `StoreFailure`. The `work` of a transaction may be run more than once, so it must change nothing
    but the transaction, and must not keep that or any iterator that it gave.
    """

    is_shared: bool = False
    """Whether it is on a server, where other replicas change it and where it may be out of reach for a while."""

    @property
    def location(self) -> str:
        """Where it is, for people. It has no credential."""

    @property
    def epoch(self) -> int:
        """A number that changes when something was erased, as of the last transaction. What was read before is void."""

    @property
    def losses(self) -> int:
        """How often all of it has vanished while we had it open."""

    def for_user(self, user: str) -> Self:
        """Another user's part, through the same connection. No key of one user is ever found by another."""

    def exists(self) -> bool:
        """Whether it has been made. Any transaction makes it, so a command that only looks asks this first."""

    def read[T](self, work: Callable[[Transaction], T]) -> T:
        """Run `work` on one unchanging state of the store. Readers wait neither for each other nor for writers."""

    def look_up[T](self, work: Callable[[Transaction], T]) -> T:
        """The same for `work` whose lookups need not agree with each other, which saves a server two round trips."""
        return self.read(work)

    def write[T](
        self, work: Callable[[Transaction], T], *, durable: bool = False, patience: float = COMMAND_PATIENCE
    ) -> T:
        """Run `work`, and keep all that it wrote or none. If `durable`, that survives a power cut.

        Once other processes have kept this one from writing for `patience` seconds, it raises `StoreBusy`, and
        nothing is written, then or later. Those seconds count from the first write that had to wait, on any thread,
        so that several writes don't each wait anew for a process that has stopped.
        """

    def erase(self, choose: Callable[[Transaction], Erasure]) -> None:
        """Apply what `choose` returns, with no write in between. What it removes can't be found again."""

    def expire(self, limits: StoreLimits) -> None:
        """Erase what is past the limits, if it is time to look. The limits are on all users together.

        With `limits.archive`, each conversation is written there first, and stays if it can't be.
        """

    def rest(self) -> None:
        """Let go of what is no longer needed. An owner that stays open calls this every few seconds while idle."""

    def check(self) -> Report:
        """Verify all of it, and salvage it if it is damaged. No transaction may have been made yet."""

    def news(self) -> list[str]:
        """What it has had to mend since this was last asked, in words for people."""

    def close(self) -> None:
        """Close the connection, for all users."""
