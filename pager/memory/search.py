"""Searching one project: literal, keyword and recency rankings of the index's candidates, fused by their ranks."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from pager.engine.pages import ledger
from pager.engine.pages.handles import handle_of
from pager.memory import files
from pager.memory.index import Lookup, handle_term
from pager.memory.reading import Passage, Reader, date, turn_id
from pager.search import bm25
from pager.search.excerpts import excerpts
from pager.search.fusion import fuse
from pager.search.terms import MAX_TEXT, names, terms

_CANDIDATES = 32
_MAX_TERMS = 8
_EXCERPTS = 2
_AS_GIVEN, _IN_ANY_CASE = 2, 1  # what a literal match adds to a score, which is more than all the rankings can
_GRADES = 8  # of relevance; within one, the newer wins
_RECENCY = 0.5  # the vote of that ranking; the others have 1
_USUAL_LENGTH = 2000  # characters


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
    lookup = Lookup(reader.turns, project, list(dict.fromkeys(whole))[:_MAX_TERMS], wanted)
    if not lookup.weights:  # a name that is nowhere: try the words in it
        inner = dict.fromkeys([term for found in by_name for term in found[1:]])
        lookup = Lookup(reader.turns, project, list(inner)[:_MAX_TERMS], wanted)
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
    for candidate in Lookup(reader.turns, project, map(handle_term, handles)).best(10_000):
        passage = reader.at(*candidate) if candidate.conversation.startswith(conversation) else None
        if passage and passage.part.handle in handles and passage.journal.project == project:
            return passage
    return None


def origin(passage: Passage, changed: float) -> str:
    who = "a subagent's turn" if passage.journal.agent else "turn"
    when = f"{date(passage.part.time):%Y-%m-%d %H:%M}"
    stale = f" Its file has changed since (seen on {date(changed):%Y-%m-%d}): read it again." if changed else ""
    return f"From {who} {turn_id(passage.conversation, passage.turn)}, {when}.{stale}"


def changed(reader: Reader, passage: Passage) -> float:
    entry = passage.entry
    return files.changed_since(reader.turns, passage.journal.project, entry, passage.part.time) if entry else 0.0


def _fused(query: str, texts: Sequence[str], weights: Mapping[str, float]) -> list[tuple[int, float]]:
    """`texts` come newest first. One that has none of the terms was a collision, and gets no score."""
    exact, keyword = Counter[int](), Counter[int]()
    lowered, relevance = query.lower(), {}
    for number, text in enumerate(texts):
        lower = text[:MAX_TEXT].lower()
        counts = {term: count for term in weights if (count := lower.count(_root(term)))}
        if counts:
            frequencies = {term: bm25.frequency(count, len(text), _USUAL_LENGTH) for term, count in counts.items()}
            relevance[number] = sum([bm25.score(weights[term], each) for term, each in frequencies.items()])
            keyword[number] = len(counts)
            exact[number] = _AS_GIVEN if query in text else _IN_ANY_CASE if lowered in lower else 0
    step = max(relevance.values(), default=1) / _GRADES
    grade = {number: round(score / step) for number, score in relevance.items()}
    by_keyword = sorted(relevance, key=lambda number: (-keyword[number], -grade[number]))
    by_literal = sorted(+exact, key=lambda number: (-exact[number], -grade[number]))
    fused = fuse([(1, by_literal), (1, by_keyword), (_RECENCY, relevance)])
    return sorted([(number, exact[number] + fused[number]) for number in relevance], key=lambda item: -item[1])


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
