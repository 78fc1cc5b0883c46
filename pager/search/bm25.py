"""BM25: a document scores for each term of the query, the more the rarer the term is and the more often it occurs."""

import math

_SATURATION, _LENGTH_BIAS = 1.2, 0.75  # the usual k1 and b


def rarity(documents: int, containing: int) -> float:
    """The weight of a term that so many of so many documents contain."""
    return math.log(1 + (max(documents - containing, 0) + 0.5) / (containing + 0.5))


def frequency(occurrences: int, length: float, usual_length: float) -> float:
    """How often a term occurs in a document, allowing for its length. Those of several fields may be added."""
    return occurrences / (1 - _LENGTH_BIAS + _LENGTH_BIAS * length / usual_length)


def score(weight: float, frequency: float) -> float:
    """What one term adds to a document's score. Each further occurrence adds less."""
    return weight * frequency / (frequency + _SATURATION)
