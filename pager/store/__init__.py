"""The page store: the engine's records and one copy of each message, in LMDB."""

from pager.store.store import Store

__all__ = ["Store"]
