"""A filter that tells which texts can't contain a string, in any case and at any place in a word.

It has one bit, by a hash, for each run of up to four bytes: a *gram*. A text can contain a string only if it has all of
that string's grams. Filters are stored, so nothing here may change but with a new table for them.
"""

import struct
from collections.abc import Sequence

_BYTES = 6144
_HASHES = 49123  # a prime just under the number of bits, which spreads digits and letters well
_FULL = 0.4  # with this share of the bits set, a string of five characters passes by chance once in a hundred
_HOPELESS = 3 * _HASHES  # grams
_SLICE = 1 << 15  # bytes that are read at once
_GAP = b"   "  # between words, so that no gram spans two and their order doesn't matter
_SET = ord("1")


def fold(text: str) -> str:
    """The text without case. What a case-blind regular expression finds in a text is also found between folded ones."""
    return text.casefold().replace("i\u0307", "i").replace("\u0131", "i")


class Filter:
    """A filter that is being filled."""

    def __init__(self, stored: bytes = b"") -> None:
        self._bits = int.from_bytes(stored)
        self._room = _FULL * _HASHES - self._bits.bit_count()
        self._grams: set[int] = set()  # of four bytes, each as a number. Most repeat, so bits are set only at the end
        self._words: set[bytes] = set()  # whose grams it has. Most of those repeat too

    def add(self, text: str) -> None:
        """Take in the grams of a text."""
        if not (new := set(_words(text)) - self._words):
            return
        self._words |= new
        data = _GAP + _GAP.join(new) + _GAP
        for offset in range(0, len(data), _SLICE):
            if len(self._grams) > _HOPELESS:  # it would pass nearly all anyway, so no more time or space goes into it
                self._bits = (1 << 8 * _BYTES) - 1
                return
            piece = data[offset : offset + _SLICE + 3]
            for start in range(min(4, len(piece))):  # four readings as 32-bit numbers give every run of four bytes
                self._grams.update(struct.unpack_from(f"<{(len(piece) - start) // 4}I", piece, start))

    @property
    def is_full(self) -> bool:
        """Whether more text would make it pass too much."""
        return len(self._grams) > self._room

    def stored(self) -> bytes:
        """Its bits."""
        digits = bytearray(b"0" * 8 * _BYTES)  # one for each bit: Python sets an item several times faster than a bit
        grams = self._grams
        for mask in (0xFFFFFF, 0xFFFF, 0xFF, 0):
            for gram in grams:
                digits[gram % _HASHES] = _SET
            grams = {gram & mask for gram in grams}  # a shorter gram is the start of the longer one at its place
        return (self._bits | int(digits, 2)).to_bytes(_BYTES)


def bits_of(string: str) -> list[int]:
    """The bits that a filter must have if one of its texts contains this string."""
    data = _GAP.join(_words(string))
    runs = {data[start : start + size] for size in (1, 2, 3, 4) for start in range(len(data))}
    return [int.from_bytes(run, "little") % _HASHES for run in sorted(runs, key=len, reverse=True)]


def has_all(stored: bytes, bits: Sequence[int]) -> bool:
    """Whether a stored filter has these bits."""
    return all(stored[bit // 8] & (0x80 >> bit % 8) for bit in bits)


def _words(text: str) -> list[bytes]:
    return fold(text).encode(errors="surrogatepass").split()
