"""The ways in which a store fails, whichever back end it has."""

from pager.core.errors import UserError


class StoreFailure(UserError):
    """The store can't be used now. The message is for a command's user, and `reason` is the cause alone."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason


class StoreBusy(StoreFailure):
    """Another process kept the right to write for too long. Nothing is wrong with the store."""


class StoreUndecided(StoreFailure):
    """The connection to a server was lost during a commit, which may have taken effect or not."""


class StoreTooNew(StoreFailure):
    """A later release wrote the store, in a format that this one must not touch."""


class Damaged(Exception):
    """Something in the store is not as it was written. A back end mends that, or raises `StoreFailure` for it."""
