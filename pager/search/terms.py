"""The terms of a text: its names whole, and the stems of the words in them. The index keeps only their hashes."""

import re
import threading
import unicodedata
import zlib
from collections.abc import Iterable
from functools import lru_cache

import Stemmer

MAX_TEXT = 1 << 19  # characters of one part
_BY_CHARACTER = "\u3040-\u30ff\u3400-\u9fff"  # scripts without spaces are indexed by character
_NAME = re.compile(rf"[{_BY_CHARACTER}]|[^\W{_BY_CHARACTER}][^\W{_BY_CHARACTER}]*(?:-+[^\W{_BY_CHARACTER}]+)*")
_ASCII_NAME = re.compile(r"\w+(?:-+\w+)*", re.ASCII)  # the same, and faster
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, kana, Han and Hangul
_WORD = re.compile(rf"([{_UNSPACED}]+)|[^\W_{_UNSPACED}]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_FUNCTION_WORDS = re.compile(
    "a|an|and|any|are|as|at|be|by|can|for|from|i|if|in|into|is|it|its|like|mcp|me|my|of|on|or|our|that|the|their"
    "|this|to|will|with|you|your"
)
_LONGEST = 200
_local = threading.local()  # threads can't share a stemmer


def words(text: str) -> list[str]:
    """In lower case, with identifiers taken apart. A script without spaces gives every pair of characters."""
    found = []
    for match in _WORD.finditer(_HUMP.sub(" ", _without_accents(text)).casefold()):
        if run := match[1]:
            found += [run[start : start + 2] for start in range(max(len(run) - 1, 1))]
        elif not _FUNCTION_WORDS.fullmatch(match[0]):
            found.append(match[0])
    return found


def folded(text: str) -> str:
    """A text as `words` spells it, so that each of those is found in it. It keeps its lines."""
    return _without_accents(text).casefold()


def _without_accents(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))


def stems(words: Iterable[str]) -> list[str]:
    """The English stem of each word."""
    if not hasattr(_local, "stemmer"):
        _local.stemmer = Stemmer.Stemmer("english")
    return list(_local.stemmer.stemWords(words))


def names(text: str) -> list[str]:
    return (_ASCII_NAME if text.isascii() else _NAME).findall(text, 0, MAX_TEXT)


def terms(name: str) -> list[str]:
    """The name itself comes first, unless it is a plain word."""
    if name.isdecimal():
        return [name] if len(name) > 3 else []  # most others are line numbers
    if len(name) > _LONGEST:
        return [name[:_LONGEST].lower()]
    if len(name) == 1 and name.isascii() and name.isalpha():
        return []
    if name.isalpha() and (name[1:].islower() or name.isupper() or not name.isascii()):
        return stems([name.lower()])
    pieces = [piece.lower() for piece in name.split("-") if len(piece) > 2]
    inner = stems([word for word in words(name) if len(word) > 2 and word.isalpha()])
    return list(dict.fromkeys([name.lower(), *pieces, *inner]))


def hash_of(term: str) -> bytes:
    return zlib.crc32(term.encode(errors="replace")).to_bytes(4)


def hashes(text: str) -> set[bytes]:
    return set().union(*map(_hashes, set(names(text))))


@lru_cache(1 << 15)
def _hashes(name: str) -> tuple[bytes, ...]:
    return tuple(map(hash_of, terms(name)))
