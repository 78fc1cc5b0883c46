"""How often two replies take the same step, and how sure that figure is."""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist

import msgspec

from pager.core import traits
from pager.core.plain import Json
from pager.dialects import rawjson

type Reply = Sequence[Json]

_Z = NormalDist().inv_cdf(0.975)
# What must be the same of each tool call, from the loosest reading to the strictest.
_LEVELS: dict[str, Callable[[Json], object]] = {
    "tools": lambda call: call["name"],
    "targets": lambda call: [call["name"], call["input"].get(traits.tool(call["name"]).target)],
    "arguments": lambda call: [call["name"], call["input"]],
}


class Estimate(msgspec.Struct):
    """With its 95% interval."""

    rate: float
    low: float
    high: float


class Agreement(msgspec.Struct):
    """Each is with the first reply to the full history."""

    noise: Estimate  # of the second reply to it
    view: Estimate
    difference: Estimate  # the view's, less the noise's


def agreements(samples: Sequence[tuple[Reply, Reply, Reply]]) -> dict[str, Agreement]:
    """From the replies to the full history, to it again, and to the view. Replies that call no tool all agree."""
    made = {}
    for level, facet in _LEVELS.items():
        steps = [[_step(reply, facet) for reply in replies] for replies in samples]
        noise, view = ([step[0] == step[other] for step in steps] for other in (1, 2))
        made[level] = Agreement(wilson(noise), wilson(view), paired_difference(view, noise))
    return made


def wilson(outcomes: Sequence[bool]) -> Estimate:
    size, hits = len(outcomes), outcomes.count(True)
    middle = (hits + _Z**2 / 2) / (size + _Z**2)
    half = _Z * math.sqrt(hits * (size - hits) / size + _Z**2 / 4) / (size + _Z**2)
    return Estimate(hits / size, max(round(middle - half, 12), 0), min(round(middle + half, 12), 1))


def paired_difference(first: Sequence[bool], second: Sequence[bool]) -> Estimate:
    """Bonett and Price's interval, which adds one to each kind of discordant pair."""
    pairs, size = list(zip(first, second, strict=True)), len(first) + 2
    gained, lost = (pairs.count((True, False)) + 1) / size, (pairs.count((False, True)) + 1) / size
    middle, half = gained - lost, _Z * math.sqrt((gained + lost - (gained - lost) ** 2) / size)
    return Estimate(
        (first.count(True) - second.count(True)) / len(first), max(middle - half, -1), min(middle + half, 1)
    )


def _step(reply: Reply, facet: Callable[[Json], object]) -> list[bytes]:
    return sorted(rawjson.dump(facet(block), sort=True) for block in reply if block["type"] == "tool_use")
