import gzip
import zlib

import brotli
import pytest
import zstandard

from pager.dialects.base import Undecodable
from pager.dialects.compression import decompress

DATA = b"".join(b"line %d\n" % number for number in range(50_000))
PACKERS = [
    ("gzip", gzip.compress),
    ("GZIP", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:])),
    ("deflate", zlib.compress),
    ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    ("br", lambda data: brotli.compress(data, quality=1)),
    ("zstd", zstandard.compress),
    ("zstd", lambda data: zstandard.compress(data[:9]) + zstandard.compress(data[9:])),
    ("gzip, zstd", lambda data: zstandard.compress(gzip.compress(data))),
    ("identity", bytes),
    ("", bytes),
]


@pytest.mark.parametrize(("encoding", "pack"), PACKERS)
def test_a_body_is_unpacked_whole_or_as_far_as_it_goes(encoding, pack):
    packed = pack(DATA)
    assert decompress(packed, encoding) == DATA
    assert DATA.startswith(decompress(packed[: len(packed) // 2], encoding))


@pytest.mark.parametrize(("encoding", "pack"), PACKERS)
def test_a_body_is_refused_one_byte_past_the_limit(encoding, pack):
    assert decompress(pack(DATA), encoding, len(DATA)) == DATA
    with pytest.raises(Undecodable, match="more than"):
        decompress(pack(DATA + b"."), encoding, len(DATA))


@pytest.mark.parametrize("encoding", ["gzip", "deflate", "br", "zstd", "compress", "identity, " * 9])
def test_what_cannot_be_unpacked_is_refused(encoding):
    with pytest.raises(Undecodable):
        decompress(b"\xff" * 99, encoding)
