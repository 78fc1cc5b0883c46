"""Handles: the short names by which ledgers and people refer to pages."""

from pager.core.history import digest

HANDLE_LENGTH = 7
_BASE32 = "abcdefghijklmnopqrstuvwxyz234567"
_SHIFTS = range(35, 0, -5)  # the first seven groups of five bits, of forty


def handle_of(*identity: str) -> str:
    """A page's handle. It depends on the history alone, so it can be resolved even after the store is lost."""
    bits = int.from_bytes(digest(*identity)[:5])
    return "".join([_BASE32[bits >> shift & 31] for shift in _SHIFTS])  # `base64.b32encode` is much slower
