"""How long a conversation is likely to go on, and how often its user will pause for longer than five minutes.

At its start it goes by the user's earlier conversations of the same kind, and most by those of the same project. As it
grows it goes by itself.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Self

import msgspec
from msgspec.structs import replace

from pager.core.cache import FIVE_MINUTES, ONE_HOUR
from pager.core.history import Request, digest
from pager.core.tool_names import is_mcp

# What stands for a user's conversations until there are some. These are round figures for public transcripts.
_USUAL_LENGTHS = (4, 20, 40, 70, 150)  # calls
_USUAL_RATE = 0.025  # pauses for each call
_USUAL_WEIGHT = 1.0  # conversations
_OTHER_PROJECT = 0.2  # the weight of a conversation elsewhere
_FADING = 0.7  # of the weight, for each later conversation. Short ones come in batches
_SHORT = 0.22  # the share of the weight that is shorter than we reckon with. So one short conversation is enough
_OWN_CALLS = 40  # a conversation's own pauses count as much as the earlier ones' once it is this long
_OWN_PAUSES = 0.5  # and so many of its own pauses say as much of where they end
_AFTER_PAUSE = 30  # calls that are still to come, at least, once the user has come back to a conversation


def kind_of_run(request: Request) -> bytes:
    """Tells interactive runs, scripted ones and subagents apart, mostly by the client's built-in tools."""
    names = sorted([tool.tool for tool in request.tools if not tool.deferred and not is_mcp(tool.tool)])
    return digest("subagent" if request.caller.agent else "", *names)


class Pauses(msgspec.Struct, frozen=True, array_like=True):
    """The gaps between one conversation's calls. A *pause* is one that the hour outlasts, and five minutes don't."""

    calls: int = 0
    count: int = 0
    insurable: bool = True  # unused, but stored by release 0.1.0 in this place
    absences: int = 0  # the longer gaps, which nothing outlasts
    mid_thought: int = 0  # the pauses that ended amid the model's reasoning, where no collection may follow

    def after(self, gap: float, *, is_mid_thought: bool) -> "Pauses":
        """The counts with one more call, which came so many seconds after the last."""
        counts = replace(self, calls=self.calls + 1)
        if gap > ONE_HOUR:
            return replace(counts, absences=self.absences + 1)
        if gap <= FIVE_MINUTES:
            return counts
        counts = replace(counts, count=self.count + 1)
        return replace(counts, mid_thought=self.mid_thought + 1) if is_mid_thought else counts


class Outlook(msgspec.Struct, frozen=True, array_like=True):
    """What was expected of a conversation when it began."""

    least_calls: int = _USUAL_LENGTHS[0]  # few are shorter. An edit that so many calls repay seldom loses money
    pause_rate: float = _USUAL_RATE
    mid_thought: float = 0.0  # the share of those pauses, as while a slow test or a subagent is waited for

    @classmethod
    def after(cls, earlier: Sequence[tuple[Pauses, bool]]) -> Self:
        """By the earlier conversations of its kind, oldest first, each with whether it was in the same project."""
        known = [
            (each, _FADING**age * (1 if is_here else _OTHER_PROJECT))
            for age, (each, is_here) in enumerate(reversed(earlier))
        ]
        usual = [(calls, _USUAL_WEIGHT / len(_USUAL_LENGTHS)) for calls in _USUAL_LENGTHS]
        lengths = sorted([*usual, *[(each.calls, weight) for each, weight in known]])
        sums = list(accumulate([weight for _, weight in lengths]))
        least = next(calls for (calls, _), shorter in zip(lengths, sums, strict=True) if shorter >= _SHORT * sums[-1])
        pauses = sum([_USUAL_RATE * calls * weight for calls, weight in usual])
        pauses += sum([each.count * weight for each, weight in known])
        mid_thought = sum([each.mid_thought * weight for each, weight in known])
        return cls(least, pauses / sum([calls * weight for calls, weight in lengths]), mid_thought / pauses)

    def calls_to_come(self, so_far: Pauses) -> int:
        """A cautious guess, which counts the newest. One that has lasted is taken to go on for as long again."""
        return max(self.least_calls - so_far.calls + 1, so_far.calls, _AFTER_PAUSE if so_far.count else 0)

    def chance_of_pause(self, so_far: Pauses) -> float:
        """That one more pause comes before an absence or the conversation's end."""
        weight = self.calls_to_come(so_far) / (so_far.calls + _OWN_CALLS)
        pauses = (so_far.count + self.pause_rate * _OWN_CALLS) * weight
        return pauses / (1 + pauses + so_far.absences * weight)

    def chance_mid_thought(self, so_far: Pauses) -> float:
        """That the next pause ends where no collection may follow."""
        return (so_far.mid_thought + self.mid_thought * _OWN_PAUSES) / (so_far.count + _OWN_PAUSES)
