"""Searching one project: literal, keyword and recency rankings of the index's candidates, fused by their ranks."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from pager.engine.pages import ledger
from pager.engine.pages.entry import handle_of
from pager.engine.pages.search import excerpts
from pager.memory import files
from pager.memory.index import Lookup, handle_term
from pager.memory.reading import Passage, Reader, date, turn_id
from pager.search.terms import MAX_TEXT, names, terms

_CANDIDATES = 32
_MAX_TERMS = 8
_EXCERPTS = 2
_FUSION = 10  # added to each rank, so that no first place decides alone
_GRADES = 8  # of relevance; within one, the newer wins
_RECENCY = 0.5  # the vote of that ranking; the others have 1
_SATURATION, _LENGTH_BIAS, _USUAL_LENGTH = 1.2, 0.75, 2000  # BM25's k1 and b, and characters


@dataclass(frozen=True, slots=True)
class Hit:
    passage: Passage
    score: float  # over 1 for a literal match
    excerpts: list[str]
    changed: float  # when its file was seen changed since, if it was

    @property
    def heading(self) -> str:
        passage = self.passage
        what = ledger.line(entry) if (entry := passage.entry) else f"the turn's {passage.part.kind}"
        return f"{passage.name} {what}"


def search(reader: Reader, project: str, query: str, most: int, wanted: Callable[[str], bool]) -> list[Hit]:
    by_name = [terms(name) for name in dict.fromkeys(names(query))]
    whole = sorted([found[0] for found in by_name if found], key=len, reverse=True)
    lookup = Lookup(reader.tables, project, list(dict.fromkeys(whole))[:_MAX_TERMS], wanted)
    if not lookup.weights:  # a name that is nowhere: try the words in it
        inner = dict.fromkeys([term for found in by_name for term in found[1:]])
        lookup = Lookup(reader.tables, project, list(inner)[:_MAX_TERMS], wanted)
    found = (reader.at(*candidate) for candidate in lookup.best(max(_CANDIDATES, 2 * most)))
    passages = [passage for passage in found if passage and passage.journal.project == project]
    passages.sort(key=lambda passage: -passage.part.time)
    passages = list({passage.text: passage for passage in reversed(passages)}.values())[::-1]
    scores = _fused(query, [passage.text for passage in passages], lookup.weights)
    return [_hit(reader, passages[number], score, query, lookup.weights) for number, score in scores[:most]]


def find(reader: Reader, project: str, name: str) -> Passage | None:
    """By a hit's name, a handle or a tool-use id."""
    given, _, conversation = name.partition("@")
    handles = given.lower(), handle_of(name)
    for candidate in Lookup(reader.tables, project, map(handle_term, handles)).best(10_000):
        passage = reader.at(*candidate) if candidate.conversation.startswith(conversation) else None
        if passage and passage.part.handle in handles and passage.journal.project == project:
            return passage
    return None


def origin(passage: Passage, changed: float) -> str:
    who = "a subagent's turn" if passage.journal.agent else "turn"
    stale = f" Its file has changed since (seen on {date(changed):%Y-%m-%d}): read it again." * bool(changed)
    return f"From {who} {turn_id(passage.conversation, passage.turn)}, {date(passage.part.time):%Y-%m-%d %H:%M}.{stale}"


def changed(reader: Reader, passage: Passage) -> float:
    entry = passage.entry
    return files.changed_since(reader.tables, passage.journal.project, entry, passage.part.time) if entry else 0.0


def _fused(query: str, texts: Sequence[str], weights: Mapping[str, float]) -> list[tuple[int, float]]:
    """`texts` come newest first. One that holds none of the terms was a collision, and gets no score."""
    exact, keyword = Counter[int](), Counter[int]()
    lowered, relevance = query.lower(), {}
    for number, text in enumerate(texts):
        lower = text[:MAX_TEXT].lower()
        length = _SATURATION * (1 - _LENGTH_BIAS + _LENGTH_BIAS * len(text) / _USUAL_LENGTH)
        counts = [(lower.count(_root(term)), weight) for term, weight in weights.items()]
        if score := sum([weight * count / (count + length) for count, weight in counts]):
            relevance[number] = score
            keyword[number] = sum([bool(count) for count, _ in counts])
            exact[number] = (query in text) + (lowered in lower)
    step = max(relevance.values(), default=1) / _GRADES
    grade = {number: round(score / step) for number, score in relevance.items()}
    by_keyword = sorted(relevance, key=lambda number: (-keyword[number], -grade[number]))
    by_literal = sorted(+exact, key=lambda number: (-exact[number], -grade[number]))
    fused = {number: float(exact[number]) for number in relevance}
    for vote, ranking in ((1, by_literal), (1, by_keyword), (_RECENCY, list(relevance))):
        for rank, number in enumerate(ranking):
            fused[number] += vote / (_FUSION + rank)
    return sorted(fused.items(), key=lambda item: -item[1])


def _hit(reader: Reader, passage: Passage, score: float, query: str, weights: Mapping[str, float]) -> Hit:
    texts = (
        [block.text for block in (passage.result, passage.tool_call, *passage.said) if block]
        if passage.tool_call
        else []
    )
    lower = passage.text.lower()
    needles = [query, *[_root(term) for term in sorted(weights, key=lambda term: -weights[term])]]
    pattern = f"(?i){re.escape(next((needle for needle in needles if needle.lower() in lower), query))}"
    found = (excerpt for text in texts or [passage.text] for excerpt in excerpts(text, pattern))
    return Hit(passage, score, list(islice(found, _EXCERPTS)), changed(reader, passage))


def _root(term: str) -> str:
    """What every form of a stem holds: that of "retry" is "retri"."""
    return term[:-1] if len(term) > 3 and term.isalpha() and term[-1] in "ie" else term
