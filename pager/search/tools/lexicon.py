"""Ranking tools by the words that they share with a query: BM25 for each field, and BM25F for all of them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import Stemmer

from pager.core.tool_names import words
from pager.search.tools.document import Document

type Scores = dict[int, float]  # by the number of the document
type _Postings = defaultdict[str, Scores]  # for each term, how often it occurs, scaled by the field's length

_SATURATION, _LENGTH_BIAS = 1.2, 0.75  # BM25's usual k1 and b
_SYNONYM = 0.3  # of the weight of a word that the query has itself
_GROUPS = (Path(__file__).parents[2] / "data" / "synonyms.txt").read_text("utf-8").splitlines()


class _Field(NamedTuple):
    share: float  # of one occurrence, where all fields are taken together
    vote: float  # of its own ranking; that of all fields has 1


_FIELDS = (_Field(2, 0.2), _Field(1, 0.2), _Field(0.3, 0.05), _Field(1, 0.1))  # in the order of a Document's


class Lexicon:
    def __init__(self, documents: Sequence[Document]) -> None:
        self._size = len(documents)
        stemmer = Stemmer.Stemmer("english")
        groups = [stemmer.stemWords(group.split()) for group in _GROUPS]
        self._synonyms = {term: group for group in groups for term in group}
        together: _Postings = defaultdict(dict)
        self._votes = [(1.0, together)]
        for index, field in enumerate(_FIELDS):
            counts = [Counter(stemmer.stemWords(words(document[index]))) for document in documents]
            average = sum([count.total() for count in counts]) / max(self._size, 1) or 1
            postings: _Postings = defaultdict(dict)
            for number, count in enumerate(counts):
                length = 1 - _LENGTH_BIAS + _LENGTH_BIAS * count.total() / average
                for term, times in count.items():
                    postings[term][number] = times / length
                    together[term][number] = together[term].get(number, 0) + field.share * times / length
            self._votes.append((field.vote, postings))

    def rankings(self, query: str) -> Iterator[tuple[float, Scores]]:
        """Each with its vote. A document that holds none of the words has no score."""
        asked = Counter(Stemmer.Stemmer("english").stemWords(words(query)))  # threads can't share a stemmer
        terms = {**{other: _SYNONYM for term in asked for other in self._synonyms.get(term, ())}, **asked}
        for vote, postings in self._votes:
            scores: Scores = defaultdict(float)
            for term, times in terms.items():
                holders = postings.get(term, {})
                weight = times * math.log(1 + (self._size - len(holders) + 0.5) / (len(holders) + 0.5))
                for number, frequency in holders.items():
                    scores[number] += weight * frequency / (frequency + _SATURATION)
            yield vote, scores
