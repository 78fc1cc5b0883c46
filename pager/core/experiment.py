"""The records of the experiment that `holdout` turns on: which group a session is in, and how much work it did."""

from operator import add
from typing import Self

import msgspec
from msgspec.structs import astuple

from pager.core.history import digest

IN_CONTROL_GROUP = "its conversation is in the control group"


class Draw(msgspec.Struct, frozen=True, array_like=True):
    """The lot that put a session into the control group or the paged one. Its subagents and forks keep the same."""

    session: str  # for which it was drawn
    holdout: float  # the chance of the control group at that time
    is_control: bool

    @classmethod
    def of(cls, session: str, holdout: float) -> Self:
        """Draw by a hash, so that every proxy comes to the same result, and nothing in the task has a say."""
        lot = int.from_bytes(digest("holdout", session)[:6]) / (1 << 48)
        return cls(session, holdout, lot < holdout)

    @property
    def chance(self) -> float:
        """The chance that the session had of the group that it got."""
        return self.holdout if self.is_control else 1 - self.holdout


class Work(msgspec.Struct, frozen=True, array_like=True):
    """What is counted in both groups, of one request or of many. It is stored, so a new field goes last."""

    turns: int = 0
    calls: int = 0  # that the model answered, for the agent or a subagent. Side requests are not among them
    failed_edits: int = 0
    interruptions: int = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(add, astuple(self), astuple(other)))
