"""Keeping the file within its limits, and packed."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from pager.core.cache import ONE_HOUR
from pager.home.config import StoreLimits
from pager.store import archive
from pager.store.expiry import expiring
from pager.store.lmdb.database import Database
from pager.store.lmdb.frames import Row
from pager.store.lmdb.rows import LmdbTables, owner, scope_of, without
from pager.store.storage import PATIENCE
from pager.store.tables import PREFIX
from pager.store.transaction import Transaction
from pager.store.users import all_users

_GROWTH = 1.2
_SMALL = 8e6  # bytes


class Upkeep:
    """Keeps a store within its limits. It runs after writes, so whatever has just been used counts as in use."""

    def __init__(self, database: Database, limits: StoreLimits) -> None:
        self._database = database
        self._limits = limits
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
        size, sizes = self._database.folder.size(), Counter[str]()
        if size > self._max_size:
            for row in tables.rows():
                sizes[owner(row)] += _room(row)
        if expired := expiring(idle, sizes, self._limits):
            if self._limits.archive:
                _archive(tables, expired, Path(self._limits.archive))
            return without(tables.rows(), expired)
        return tables.rows() if size > _loose_size(tables) else None


def _archive(tables: LmdbTables, owners: set[str], folder: Path) -> None:
    names = {scope_of(user.name): user.name for user in all_users(Transaction(tables))}
    for name in map(bytes.fromhex, owners):
        scope, conversation = name[:-PREFIX], name[-PREFIX:]
        archive.write(folder, names.get(scope, scope.hex()), Transaction(tables.within(scope)), conversation.hex())


def _loose_size(tables: LmdbTables) -> float:
    """LMDB leaves a third of what it adds empty, so a file is packed whenever it has grown past this."""
    return max(_GROWTH * (tables.get("meta", b"packed", int) or 0), _SMALL)


def _room(row: Row) -> int:
    """About what a row takes in a new file. LMDB gives a large value whole pages."""
    size = len(row[0]) + len(row[1])
    return size + size // 8 if size < 2000 else -(-size // 4096) * 4096
