"""All that a policy sees and all that it may decide.

The engine keeps the promises, so a policy can't break one: it is only offered pages that may leave, and only when
they may. Time is counted in calls, and money in uncached input tokens.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

type Action = Literal["read", "edit", "write", "search", "run", "delegate", "recall", "other"]
type Hint = Literal["", "keep", "release"]


@dataclass(slots=True, eq=False)
class Page:
    """One tool call with its result. It is a copy, made for one decision."""

    tool: str
    action: Action
    target: str  # the file, command or pattern
    tokens: int  # about how many leave the view with it
    born: int  # the call that made it
    turn: int
    size: int = 0  # characters of its result
    error: bool = False
    used: int = 0  # the last call that quoted from it or went back to its file, if any did
    uses: int = 0
    habits: int = 0  # names that the model keeps writing in its calls, and last wrote in this one
    faulted: int = 0  # the last call at which it, or its file, had to be brought back
    learnt: float = 0.0  # the project's conversations in which its file faulted, fading; 0 unless that is a habit
    superseded: bool = False  # a later call has read or written all of its file, or was the same call
    names: int = 0  # the identifiers in its result that neither a tool call nor anyone's words had when it came
    is_brief: bool = False  # a subagent's report, a ticket or a specification: it guides the work without being quoted
    hint: Hint = ""  # what the model asked for. The engine lets it ask to keep only a few pages at once
    hinted: int = 0  # the call in which it did


class Quote(NamedTuple):
    """What a collection would do."""

    freed: int  # tokens, thinking included
    price: float  # what this request would cost more than without it; negative if the cache has expired anyway


@dataclass(frozen=True, slots=True)
class Moment:
    """A request that is about to be sent."""

    call: int
    turn: int
    turn_start: bool
    calls_stay: bool  # a page that leaves takes only its result along
    context: int  # tokens in the view
    cached: int  # those of them that the cache still holds
    rent: float  # the price of keeping one token for one call
    write: float  # the price of sending one anew
    pages: Sequence[Page]  # those that may leave now, oldest first
    frontier: int  # a page born before this call is in the folded part: taking it out rewrites that part too
    ledger_tokens: int
    collected: int  # the call of the last collection
    faults: Sequence[int]  # the calls that faulted, oldest first
    quote: Callable[[Sequence[Page], bool], Quote]  # for these pages, in a major collection or not
    fresh: int = 0  # tokens from the newest reply on, which the cache could not have yet


@dataclass(frozen=True, slots=True)
class Decision:
    """The default is to change nothing."""

    fold: Sequence[Page] = ()
    major: bool = False  # also shorten the old ledgers to a line each
    reason: str = ""


class Policy(Protocol):
    """A policy with a true `replay_only` attribute is asked at every call, and its pages lose only their results,
    while all thinking stays. That is how other systems edit, and models that bind thinking reject it.
    """

    def decide(self, moment: Moment) -> Decision:
        """Called once for each new request, from any thread. It keeps no state: branches share one policy."""


def is_replay_only(policy: Policy) -> bool:
    return bool(getattr(policy, "replay_only", False))
