"""Handles: the short names by which ledgers and people refer to pages."""

import base64

from pager.core.history import digest

HANDLE_LENGTH = 7


def handle_of(*identity: str) -> str:
    """A page's handle. It depends on the history alone, so it can be resolved even after the store is lost."""
    return base64.b32encode(digest(*identity)[:5])[:HANDLE_LENGTH].decode().lower()
