"""Ranking tools by the words that they share with a query: BM25 for each field, and BM25F for all of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pager.search import bm25
from pager.search.terms import stems, words
from pager.search.tools.document import Document

type Scores = dict[int, float]  # by the number of the document
type _Postings = defaultdict[str, Scores]  # for each term, how often it occurs, scaled by the field's length

_SYNONYM = 0.3  # of the weight of a word that the query has itself
_GROUPS = (Path(__file__).parents[2] / "data" / "synonyms.txt").read_text("utf-8").splitlines()


class _Field(NamedTuple):
    share: float  # of one occurrence, where all fields are taken together
    vote: float  # of its own ranking; that of all fields has 1


_FIELDS = (_Field(2, 0.2), _Field(1, 0.2), _Field(0.3, 0.05), _Field(1, 0.1))  # in the order of a Document's


class Lexicon:
    def __init__(self, documents: Sequence[Document]) -> None:
        self._size = len(documents)
        groups = [stems(group.split()) for group in _GROUPS]
        self._synonyms = {term: group for group in groups for term in group}
        together: _Postings = defaultdict(dict)
        self._votes = [(1.0, together)]
        for index, field in enumerate(_FIELDS):
            counts = [Counter(stems(words(document[index]))) for document in documents]
            average = sum([count.total() for count in counts]) / max(self._size, 1) or 1
            postings: _Postings = defaultdict(dict)
            for number, count in enumerate(counts):
                length = count.total()
                for term, times in count.items():
                    frequency = postings[term][number] = bm25.frequency(times, length, average)
                    together[term][number] = together[term].get(number, 0) + field.share * frequency
            self._votes.append((field.vote, postings))

    def rankings(self, query: str) -> Iterator[tuple[float, Scores]]:
        """Each with its vote. A document that has none of the words has no score."""
        asked = Counter(stems(words(query)))
        terms = {**{other: _SYNONYM for term in asked for other in self._synonyms.get(term, ())}, **asked}
        for vote, postings in self._votes:
            scores: Scores = defaultdict(float)
            for term, times in terms.items():
                containing = postings.get(term, {})
                weight = times * bm25.rarity(self._size, len(containing))
                for number, frequency in containing.items():
                    scores[number] += bm25.score(weight, frequency)
            yield vote, scores
