"""How much a total depends on which conversations happen to be in it."""

from collections.abc import Sequence
from random import Random
from statistics import quantiles

from replay.measures.tally import ratio

type Interval = tuple[float, float]

RESAMPLES = 1000
FEWEST = 5  # resampling fewer says next to nothing
_SEED = 0


def interval(pairs: Sequence[tuple[float, float]]) -> Interval | None:
    """The 95% percentile interval of one sum over another. Each pair, a conversation or a project, is drawn whole."""
    if len(pairs) < FEWEST:
        return None
    draw, points = Random(_SEED).choices, [complex(*pair) for pair in pairs]  # so that one `sum` adds both
    totals = [sum(draw(points, k=len(points))) for _ in range(RESAMPLES)]
    cuts = quantiles([ratio(total.real, total.imag) for total in totals], n=40, method="inclusive")
    return cuts[0], cuts[-1]
