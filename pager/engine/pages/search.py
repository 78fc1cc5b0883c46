"""Searching pages for recall: literal matches first, and then pages that have the query's rarer words."""

import re
from collections.abc import Sequence
from itertools import islice

from pager.engine.pages import ledger
from pager.engine.pages.entry import Entry
from pager.search import bm25
from pager.search.excerpts import excerpts

MAX_PAGES = 6
_PASSAGES = 3  # for each page
_MAX_WORDS = 6
_WORD = re.compile(r"\w{3,}")


def passages(query: str, entries: Sequence[Entry]) -> str:
    """The best matches of a query, each under its page's line.

    `entries` come newest first, and so do matches of equal rank. Empty if nothing matches.
    """
    if _WORD.fullmatch(query):
        found = _by_name(query, entries)
    else:
        literal = (e for e in entries if query in e.result.text or query in e.tool_call.text or query in _narration(e))
        found = [(entry, re.escape(query)) for entry in islice(literal, MAX_PAGES + 1)] or _by_words(query, entries)
    parts = []
    for entry, pattern in found[:MAX_PAGES]:
        shown = (excerpt for text in _texts(entry) for excerpt in excerpts(text, pattern))
        parts += [f"{entry.handle} {ledger.line(entry)}", *islice(shown, _PASSAGES), ""]
    if len(found) > MAX_PAGES:
        parts.append("Older or weaker matches are not shown: try a narrower query.")
    return "\n".join(parts).rstrip("\n")


def _texts(entry: Entry) -> tuple[str, str, str]:
    return entry.result.text, entry.tool_call.text, _narration(entry)


def _narration(entry: Entry) -> str:
    said = entry.exchange.narration
    return "\n".join([block.text for block in said]) if said and entry is entry.exchange.entries[0] else ""


def _by_name(name: str, entries: Sequence[Entry]) -> list[tuple[Entry, str]]:
    """Both kinds of match in one pass, which halves the time of a miss."""
    word, literal, loose = name.lower(), list[Entry](), list[Entry]()
    for entry in entries:
        result, call, said = _texts(entry)
        if word in result.lower() or word in call.lower() or (said and word in said.lower()):
            (literal if name in result or name in call or name in said else loose).append(entry)
            if len(literal) > MAX_PAGES:
                break
    if literal:
        return [(entry, re.escape(name)) for entry in literal]
    return [(entry, f"(?i){re.escape(name)}") for entry in loose[: MAX_PAGES + 1]]


def _by_words(query: str, entries: Sequence[Entry]) -> list[tuple[Entry, str]]:
    words = sorted(dict.fromkeys(_WORD.findall(query.lower())), key=len, reverse=True)[:_MAX_WORDS]
    having: dict[str, list[Entry]] = {word: [] for word in words}
    for entry in entries if words else ():
        text = "\n".join(_texts(entry)).lower()
        for word in words:
            if word in text:
                having[word].append(entry)
    scores: dict[Entry, float] = {}
    rarest: dict[Entry, str] = {}
    for word in sorted(words, key=lambda word: len(having[word])):
        for entry in having[word]:
            scores[entry] = scores.get(entry, 0) + bm25.rarity(len(entries), len(having[word]))
            rarest.setdefault(entry, word)
    best = sorted(scores, key=lambda entry: -scores[entry])[: MAX_PAGES + 1]
    return [(entry, f"(?i){re.escape(rarest[entry])}") for entry in best]
