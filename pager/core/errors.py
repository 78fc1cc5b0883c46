"""The one kind of error that is the user's to mend."""

import sys
from collections.abc import Iterable


class UserError(Exception):
    """Its message names the cause and the remedy. The command line prints it as one line, with no traceback."""


class PolicyError(UserError):
    """A policy raised in a replay. Its author needs the traceback, which is kept as text to pass between processes."""

    def __init__(self, message: str, traceback: str) -> None:
        super().__init__(message, traceback)
        self.message, self.traceback = message, traceback

    def __str__(self) -> str:
        return self.message


def require_posix(command: str, remedy: str = "use `ctxpager serve`") -> None:
    """For a command that hands sockets and signals to other processes. Call it before importing what does that."""
    if sys.platform == "win32":
        raise UserError(f"`{command}` needs Linux, macOS or WSL. Here, {remedy}.")


def unknown(kind: str, name: object, valid: Iterable[str], *, sure: bool = False) -> UserError:
    """For a name that may be misspelt. `sure` says that one of the valid ones must have been meant."""
    from difflib import get_close_matches

    choices = list(valid)
    if nearest := get_close_matches(str(name).lower(), choices, 1, cutoff=0 if sure else 0.5):
        return UserError(f"There is no {kind} {name!r}. Did you mean {nearest[0]!r}?")
    return UserError(
        f"There is no {kind} {name!r}. {f'Choose from: {", ".join(choices)}.' if choices else 'Remove it.'}"
    )
