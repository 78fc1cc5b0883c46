"""Reciprocal rank fusion: making one ranking of several whose scores can't be compared."""

from collections import defaultdict
from collections.abc import Iterable

_DAMPING = 10  # added to each rank. The usual 60 lets many weak votes outweigh a first place


def fuse[T](rankings: Iterable[tuple[float, Iterable[T]]]) -> dict[T, float]:
    """A score for everything that is ranked. Each ranking comes after its vote, and has its best first."""
    scores: defaultdict[T, float] = defaultdict(float)
    for vote, ranking in rankings:
        for rank, item in enumerate(ranking, 1):
            scores[item] += vote / (_DAMPING + rank)
    return scores
