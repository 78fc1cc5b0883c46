"""Every value in the store is a frame, which can be found and trusted without the tree around it.

    magic | checksum | serial | key's length | payload's length | key | payload

So damage is never read as data, and salvage is a search of the file for whole frames.
"""

import mmap
import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from pager.store.failures import Damaged

_MAGIC = b"\xffcp"  # no UTF-8 has 0xff, so a tool's output can't pass for a frame
_SEAL = struct.Struct(f">{len(_MAGIC)}sI")
_FIELDS = struct.Struct(">QBI")
_HEADER = _SEAL.size + _FIELDS.size

type Row = tuple[bytes, bytes]
"""A key and its frame."""


class Frame(NamedTuple):
    """A value with all that is needed to trust it on its own."""

    serial: int  # of two frames for one key, the later has the higher
    key: bytes
    payload: bytes

    def pack(self) -> bytes:
        """Its bytes, with their checksum."""
        sealed = _FIELDS.pack(self.serial, len(self.key), len(self.payload)) + self.key + self.payload
        return _SEAL.pack(_MAGIC, zlib.crc32(sealed)) + sealed


def unpack(key: bytes, value: bytes) -> Frame:
    """The frame that is stored under a key. Raises `Damaged` unless it is whole, and that key's."""
    frame = _frame_at(value, 0)
    if not frame or frame.key != key:
        raise Damaged("a record fails its checksum")
    return frame


def carve(file: mmap.mmap | bytes) -> Iterator[Row]:
    """The latest whole frame for each key, in the order of the keys."""
    latest: dict[bytes, tuple[int, int]] = {}
    offset = -1
    while (offset := file.find(_MAGIC, offset + 1)) >= 0:
        if frame := _frame_at(file, offset):
            latest[frame.key] = max(latest.get(frame.key, (0, 0)), (frame.serial, offset))
    for key in sorted(latest):
        if frame := _frame_at(file, latest[key][1]):
            yield key, frame.pack()


def _frame_at(data: mmap.mmap | bytes, offset: int) -> Frame | None:
    if offset + _HEADER > len(data):
        return None
    serial, key_length, payload_length = _FIELDS.unpack_from(data, offset + _SEAL.size)
    end = offset + _HEADER + key_length + payload_length
    if end > len(data) or not key_length:
        return None
    sealed = data[offset + _SEAL.size : end]
    if _SEAL.unpack_from(data, offset) != (_MAGIC, zlib.crc32(sealed)):
        return None
    split = _FIELDS.size + key_length
    return Frame(serial, sealed[_FIELDS.size : split], sealed[split:])
