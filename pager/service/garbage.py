"""Sparing a huge request the passes of Python's garbage collector.

Nearly all that such a request makes stays alive, and the collector would walk it again each time that it has grown by a
quarter: four or five times in all.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

HUGE = 8 << 20  # new bytes. For fewer, one pass over all that a proxy remembers may cost more than it saves


@contextmanager
def sparing_collector(new_bytes: int) -> Iterator[None]:
    """For a huge request, hold the collector back and let it make one full pass at the end."""
    if new_bytes < HUGE or not gc.isenabled():  # another request may be holding it back already
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.collect()
        gc.enable()
