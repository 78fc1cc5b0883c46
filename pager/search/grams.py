"""A filter that tells which texts can't contain a string, in any case and at any place in a word.

It has one bit for each run of four bytes, a *gram*, by a hash. A text can contain a string only if it has all of that
string's grams. Filters are stored, so nothing here may change but with a new table for them.
"""

import struct
from collections.abc import Iterator, Sequence
from itertools import chain

_BYTES = 6144
_HASHES = 49139  # the largest prime that is less than the number of bits
_FULL = 0.4  # with this share of the bits set, a string of eight characters passes by chance once in a hundred
_GAP = b"   "  # between words, so that no gram spans two and their order doesn't matter
_SET = ord("1")


def fold(text: str) -> str:
    """The text without case. What a case-blind regular expression finds in a text is also found between folded ones."""
    return text.casefold().replace("i\u0307", "i").replace("\u0131", "i")


class Filter:
    """A filter that is being filled."""

    def __init__(self, stored: bytes = bytes(_BYTES)) -> None:
        # A digit for each bit: Python sets an item several times faster than a bit.
        self._digits = bytearray(f"{int.from_bytes(stored):0{8 * _BYTES}b}", "ascii")

    def add(self, text: str) -> None:
        """Set the bits of a text."""
        digits = self._digits
        for gram in _grams(_GAP + _GAP.join(set(_words(text))) + _GAP):
            digits[gram % _HASHES] = _SET

    @property
    def is_full(self) -> bool:
        """Whether more text would make it pass too much."""
        return self._digits.count(_SET) > _FULL * _HASHES

    def stored(self) -> bytes:
        """Its bits."""
        return int(self._digits, 2).to_bytes(_BYTES)


def bits_of(string: str) -> list[int]:
    """The bits that a filter must have if one of its texts contains this string. None for a very short one."""
    return list({gram % _HASHES for gram in _grams(_GAP.join(_words(string)))})


def has_all(stored: bytes, bits: Sequence[int]) -> bool:
    """Whether a stored filter has these bits."""
    return all(stored[bit // 8] & (0x80 >> bit % 8) for bit in bits)


def _words(text: str) -> list[bytes]:
    return fold(text).encode(errors="surrogatepass").split()


def _grams(data: bytes) -> Iterator[int]:
    """Each as a number. Four readings of the data as 32-bit numbers, from its first four bytes, give them all."""
    starts = range(min(4, len(data)))
    return chain.from_iterable(struct.unpack_from(f"<{(len(data) - start) // 4}I", data, start) for start in starts)
