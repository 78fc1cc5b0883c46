"""The 95% interval of the difference between two groups, in a figure that is one sum over another.

The unit is the session, since that is what was drawn. A group's *spread* is the variance that one session brings to
its figure. It is found by the jackknife, which leaves out each session in turn, and so sees how far a few long ones
carry the result.

Costs have a heavy tail. A small group often lacks any very long session, and then looks both cheaper and steadier than
it is. So each group is given the larger of the two spreads, and the degrees of freedom are those of the smaller group.
"""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist, fmean
from typing import NamedTuple


class Session(NamedTuple):
    """What one session adds to the two sums."""

    amount: float
    turns: float


class Change(NamedTuple):
    """An estimate, with the ends of its interval."""

    estimate: float
    low: float
    high: float


def per_turn(group: Sequence[Session]) -> float:
    """The figure of a group."""
    return math.fsum(each.amount for each in group) / math.fsum(each.turns for each in group)


def difference(control: Sequence[Session], paged: Sequence[Session]) -> Change:
    """The paged group's figure less the control group's. Each group needs two sessions with turns."""
    return _change(control, paged, (), lambda figure: figure)


def relative_change(control: Sequence[Session], paged: Sequence[Session], alike: Sequence[Session] = ()) -> Change:
    """The same as a share of the control group's figure. Each group also needs two sessions with an amount.

    `alike` are sessions such as the control group might have had. It gets their spread, if that is larger still.
    """
    return Change(*map(math.expm1, _change(control, paged, alike, math.log)))


def _change(
    control: Sequence[Session], paged: Sequence[Session], alike: Sequence[Session], scale: Callable[[float], float]
) -> Change:
    estimate = scale(per_turn(paged)) - scale(per_turn(control))
    spread = max(_spread(control, scale), _spread(paged, scale))
    of_control = max(spread, _spread(alike, scale)) if alike else spread
    error = math.sqrt(of_control / len(control) + spread / len(paged))
    margin = error * _students_t(min(len(control), len(paged)) - 1)
    return Change(estimate, estimate - margin, estimate + margin)


def _spread(group: Sequence[Session], scale: Callable[[float], float]) -> float:
    amount, turns = map(math.fsum, zip(*group, strict=True))
    without_each = [scale((amount - each.amount) / (turns - each.turns)) for each in group]
    mean = fmean(without_each)
    return (len(group) - 1) * math.fsum([(figure - mean) ** 2 for figure in without_each])


def _students_t(freedom: int) -> float:
    """Its 97.5% point, by Fisher's series, which is within 0.004 from nine degrees of freedom on."""
    z = NormalDist().inv_cdf(0.975)
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
