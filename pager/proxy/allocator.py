"""Settings for glibc's allocator, whose defaults suit neither large requests nor many threads."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # as in malloc.h
_SETTINGS = {
    # Each thread would get a heap of its own, which keeps what is freed in it. Under the GIL they can share one.
    _ARENA_MAX: 1,
    # The memory of one request serves the next. Otherwise the kernel takes it back, and faults it in again.
    _MMAP_THRESHOLD: 8 << 20,
    _TRIM_THRESHOLD: 32 << 20,
}


def tune_allocator() -> None:
    """Call this before threads start."""
    if platform.libc_ver()[0] == "glibc":
        for setting, value in _SETTINGS.items():
            ctypes.CDLL(None).mallopt(setting, value)
