"""The terms of a text: its names whole, and the stems of the words in them. The index keeps only their hashes."""

import re
import threading
import zlib
from functools import lru_cache

import Stemmer

from pager.core.tool_names import words

MAX_TEXT = 1 << 19  # characters of one part
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # scripts without spaces are indexed by character
_NAME = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}][^\W{_UNSPACED}]*(?:-+[^\W{_UNSPACED}]+)*")
_ASCII_NAME = re.compile(r"\w+(?:-+\w+)*", re.ASCII)  # the same, and faster
_LONGEST = 200
_local = threading.local()  # threads can't share a stemmer


def names(text: str) -> list[str]:
    return (_ASCII_NAME if text.isascii() else _NAME).findall(text, 0, MAX_TEXT)


def terms(name: str) -> list[str]:
    """The name itself comes first, unless it is a plain word."""
    if name.isdecimal():
        return [name] * (len(name) > 3)  # most others are line numbers
    if len(name) > _LONGEST:
        return [name[:_LONGEST].lower()]
    if not hasattr(_local, "stemmer"):
        _local.stemmer = Stemmer.Stemmer("english")
    if name.isalpha() and (name[1:].islower() or name.isupper() or len(name) == 1 or not name.isascii()):
        return [_local.stemmer.stemWord(name.lower())] * (len(name) > 1 or not name.isascii())
    pieces = [piece.lower() for piece in name.split("-") if len(piece) > 2]
    stems = _local.stemmer.stemWords([word for word in words(name) if len(word) > 2 and word.isalpha()])
    return list(dict.fromkeys([name.lower(), *pieces, *stems]))


def hash_of(term: str) -> bytes:
    return zlib.crc32(term.encode(errors="replace")).to_bytes(4)


def hashes(text: str) -> set[bytes]:
    return set().union(*map(_hashes, set(names(text))))


@lru_cache(1 << 15)
def _hashes(name: str) -> tuple[bytes, ...]:
    return tuple(map(hash_of, terms(name)))
