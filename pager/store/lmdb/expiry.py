"""Conversations expire whole, the one that has been idle longest first, and never while they are in use."""

import math
import time
from collections import Counter
from collections.abc import Iterator

from pager.core.cache import DAY, ONE_HOUR
from pager.home.config import StoreLimits
from pager.store.lmdb.database import Database
from pager.store.lmdb.frames import Row
from pager.store.lmdb.rows import LmdbTables, owner, without
from pager.store.storage import PATIENCE

IN_USE = ONE_HOUR  # no prompt cache lives longer, so after that a lost plan costs no extra rewrite
_LOW_WATER = 0.7  # of the size limit: a rewrite should last a while
_GROWTH = 1.2
_SMALL = 8e6  # bytes


class Upkeep:
    """Keeps a store within its limits. It runs after writes, so whatever has just been used counts as in use."""

    def __init__(self, database: Database, limits: StoreLimits) -> None:
        self._database = database
        self._max_idle = limits.keep_days * DAY or math.inf
        self._max_size = limits.max_megabytes * 1e6 or math.inf
        self._last = -math.inf
        self._next_size = 0.0

    def run(self) -> None:
        """Expire and pack, if an hour has passed or the file has grown enough since this last looked."""
        folder = self._database.folder
        size = folder.size()
        if 0 <= time.time() - self._last < ONE_HOUR and size <= self._next_size:
            return
        with folder.locked(PATIENCE):  # throughout, or every other proxy would pack it too
            self._last, self._next_size = time.time(), _GROWTH * size  # also if it fails: a full disk would fail again
            before = folder.newest()
            self._database.rewrite(self._survivors)
            if folder.newest() != before:
                self._database.write(lambda tables: tables.put("meta", b"packed", folder.size()))
        if folder.size() <= self._max_size:
            self._next_size = min(self._database.read(_loose_size), self._max_size)

    def _survivors(self, tables: LmdbTables) -> Iterator[Row] | None:
        clock, _ = tables.get("meta", b"clock", tuple[float, float]) or (0.0, 0.0)
        idle = {
            (scope + key).hex(): clock - touched
            for scope in tables.scopes()
            for key, touched in tables.within(scope).scan("touched", float)
        }
        expired = {name for name in idle if idle[name] > self._max_idle}
        size = self._database.folder.size()
        if size > self._max_size:
            sizes: Counter[str] = Counter()
            for row in tables.rows():
                sizes[owner(row)] += _room(row)
            kept = sizes.total()
            for name in sorted(idle, key=lambda name: -idle[name]):
                if name in expired or (kept > _LOW_WATER * self._max_size and idle[name] > IN_USE):
                    expired.add(name)
                    kept -= sizes[name]
        if expired:
            return without(tables.rows(), expired)
        return tables.rows() if size > _loose_size(tables) else None


def _loose_size(tables: LmdbTables) -> float:
    """LMDB leaves a third of what it adds empty, so a file is packed whenever it has grown past this."""
    return max(_GROWTH * (tables.get("meta", b"packed", int) or 0), _SMALL)


def _room(row: Row) -> int:
    """About what a row takes in a new file. LMDB gives a large value whole pages."""
    size = len(row[0]) + len(row[1])
    return size + size // 8 if size < 2000 else -(-size // 4096) * 4096
