"""Searching pages for recall: literal matches first, and then pages that have the query's rarer words, in any order."""

import heapq
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice
from typing import NamedTuple

from pager.engine.pages.entry import Entry
from pager.engine.pages.files import numbers_of
from pager.search import bm25, terms
from pager.search.excerpts import excerpt, excerpts

MAX_PAGES = 6
_PASSAGES = 3  # for each page
_MAX_WORDS = 8
_LEAST_STEM = 4  # characters


class Match(NamedTuple):
    """A page that a query has found."""

    entry: Entry
    passages: list[str]


def search(query: str, entries: Sequence[Entry]) -> list[Match]:
    """The best matches, and one more than `MAX_PAGES` if there is. `entries` come newest first, as do equal matches."""
    literal = (entry for entry in entries if any(query in text for text, _ in _texts(entry)))
    if found := list(islice(literal, MAX_PAGES + 1)):
        return [Match(entry, list(islice(_literal_passages(entry, query), _PASSAGES))) for entry in found]
    words = _words(query)
    return [Match(entry, _passages_by_words(entry, words)) for entry in _by_words(words, entries)]


def _texts(entry: Entry) -> list[tuple[str, bool]]:
    """All that is searched of a page, each with whether it is the result."""
    said = entry.exchange.narration if entry is entry.exchange.entries[0] else ()
    return [(entry.result.text, True), (entry.tool_call.text, False), *[(block.text, False) for block in said]]


def _literal_passages(entry: Entry, query: str) -> Iterator[str]:
    whole = rf"(?<![^\W_]){re.escape(query)}"  # "port" is less in "import"
    for text, is_result in _texts(entry):
        pattern = whole if query in text and re.search(whole, text) else re.escape(query)
        yield from excerpts(text, pattern, numbers_of(entry).start if is_result else 1)


def _words(query: str) -> list[str]:
    """Each without its ending, so that it is found within its other forms too. An identifier also counts whole."""
    whole = [terms.folded(name) for name in terms.names(query) if len(terms.words(name)) > 1 and name.isascii()]
    words = [word for word in terms.words(query) if len(word) > 1 or not word.isascii()]
    starts = [stem.removesuffix("i").removesuffix("e") for stem in terms.stems(words)]  # as of "retry" and "coding"
    cut = [
        start if len(start) >= _LEAST_STEM and start in word else word
        for word, start in zip(words, starts, strict=True)
    ]
    return sorted(dict.fromkeys([*whole, *cut]), key=len, reverse=True)[:_MAX_WORDS]


def _by_words(words: Sequence[str], entries: Sequence[Entry]) -> list[Entry]:
    having: dict[str, list[Entry]] = {word: [] for word in words}
    for entry in entries if words else ():
        text = terms.folded("\n".join([text for text, _ in _texts(entry)]))
        for word in words:
            if word in text:
                having[word].append(entry)
    scores = dict.fromkeys(entries, 0.0)
    for pages in having.values():
        for entry in pages:
            scores[entry] += bm25.rarity(len(entries), len(pages))
    return [entry for entry in heapq.nlargest(MAX_PAGES + 1, scores, key=scores.__getitem__) if scores[entry]]


def _passages_by_words(entry: Entry, words: Sequence[str]) -> list[str]:
    """Around the lines that have the most. Words that name the page, as its file's do, say nothing of the line."""
    target = terms.folded(entry.target)
    for wanted in ([word for word in words if word not in target], words):
        for text, is_result in _texts(entry):
            if spans := _best_spans(text, wanted):
                first = numbers_of(entry).start if is_result else 1
                return [excerpt(text, start, end, first) for start, end in spans]
    return []


def _best_spans(text: str, words: Sequence[str]) -> list[tuple[int, int]]:
    """The place of the rarest word in each of the best lines, which are not neighbours."""
    lines, folded = text.split("\n"), terms.folded(text).split("\n")
    having = {word: [number for number, line in enumerate(folded) if word in line] for word in words}
    scores: dict[int, float] = {}
    rarest: dict[int, str] = {}
    for word in sorted(words, key=lambda word: len(having[word])):
        is_whole = re.compile(rf"(?<![^\W_]){re.escape(word)}").search  # "port" is less in "import"
        for number in having[word]:
            weight = 1 if is_whole(folded[number]) else 0.5
            scores[number] = scores.get(number, 0) + weight * bm25.rarity(len(lines), len(having[word]))
            rarest.setdefault(number, word)
    chosen: list[int] = []
    for number in sorted(scores, key=lambda number: (-scores[number], number)):
        if len(chosen) < _PASSAGES and all(abs(number - other) > 2 for other in chosen):
            chosen.append(number)
    starts = [0, *accumulate([len(line) + 1 for line in lines])] if chosen else []
    places = [starts[n] + min(folded[n].find(rarest[n]), len(lines[n])) for n in chosen]
    return [(place, place) for place in places]
