"""Expiry and checking, in the database."""

import math
import time
from functools import partial
from pathlib import Path

from pager.core.cache import ONE_HOUR
from pager.home.config import StoreLimits
from pager.store import archive
from pager.store.expiry import IN_USE, expiring
from pager.store.failures import Damaged
from pager.store.kinds import KINDS
from pager.store.postgres import schema
from pager.store.postgres.database import Database
from pager.store.postgres.schema import Connection
from pager.store.postgres.tables import PostgresTables
from pager.store.rows import needed_by
from pager.store.storage import COMMAND_PATIENCE, Report
from pager.store.tables import PREFIX, decode
from pager.store.transaction import Transaction

_TOUCHED = """
    SELECT user_name, key, payload, extract(epoch FROM now())::float8 FROM ctxpager_rows WHERE table_name = 'touched'
"""
_SIZES = """
    SELECT user_name, conversation, sum(octet_length(key) + octet_length(payload)) FROM ctxpager_rows
    WHERE conversation IS NOT NULL GROUP BY user_name, conversation
"""
_COUNTS = """
    SELECT user_name, count(DISTINCT conversation), count(*) FILTER (WHERE table_name = 'messages'), count(*),
        sum(octet_length(key) + octet_length(payload))
    FROM ctxpager_rows WHERE %(user)s IN ('', user_name) GROUP BY user_name
"""


class Upkeep:
    """Keeps the database within its limits. Every replica looks once an hour, and two that meet do no harm."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._last = -math.inf

    def run(self, limits: StoreLimits) -> None:
        """Expire, if an hour has passed since this last looked."""
        if time.monotonic() - self._last < ONE_HOUR:
            return
        self._last = time.monotonic()
        # One at a time, so that their user's requests can write in between.
        for user, conversation in sorted(self._database.run("read", partial(_due, limits))):
            expire = partial(_expire, limits, user, conversation)
            self._database.write(user, expire, durable=False, patience=COMMAND_PATIENCE)


def _due(limits: StoreLimits, connection: Connection) -> set[tuple[str, bytes]]:
    touched = connection.execute(_TOUCHED)
    idle = {(user, key): now - decode("touched", payload, float) for user, key, payload, now in touched}
    sizes = {(user, key): size for user, key, size in connection.execute(_SIZES)} if limits.max_megabytes else {}
    return expiring(idle, sizes if sum(sizes.values()) > limits.max_megabytes * 1e6 else {}, limits)


def _expire(limits: StoreLimits, user: str, conversation: bytes, tables: PostgresTables) -> None:
    touched = tables.get("touched", conversation, float)
    if touched is None or tables.advance_clock(time.time()) - touched <= IN_USE:  # it is gone, or has been resumed
        return
    if limits.archive:
        archive.write(Path(limits.archive), user, Transaction(tables), conversation.hex())
    tables.delete([], [conversation])


def check(database: Database, only: str) -> Report:
    """Verify one user's part, or without a name all. The server answers for its files, so this reads our values."""
    report = Report()
    if not database.run("read", schema.is_made):
        return report
    counts = database.run("read", lambda connection: connection.execute(_COUNTS, {"user": only}).fetchall())
    for user, conversations, messages, records, size in counts:
        report.conversations += conversations
        report.messages += messages
        report.records += records
        report.bytes += size
        damaged, torn = database.read(user, _survey)
        if damaged:
            database.write(user, partial(_salvage, damaged, torn), durable=True, patience=COMMAND_PATIENCE)
            report.damage = "a record can't be decoded"
        report.incomplete += sorted([conversation.hex() for conversation in torn])
    return report


def _survey(tables: PostgresTables) -> tuple[list[tuple[str, bytes]], set[bytes]]:
    """The rows that can't be decoded, and the conversations that lack a row which they need."""
    damaged, whole, needed = [], set(), set[tuple[str, bytes]]()
    for table, kind in KINDS.items():
        for key, payload in tables.payloads(table):
            try:
                decode(table, payload, kind)
            except Damaged:
                damaged.append((table, key))
            else:
                needed.update(needed_by(table, key, payload))
                whole.add((table, key))
    return damaged, {key[:PREFIX] for _, key in needed - whole}


def _salvage(damaged: list[tuple[str, bytes]], torn: set[bytes], tables: PostgresTables) -> None:
    tables.delete(damaged, [])
    for conversation in torn:
        tables.put("torn", conversation, True)
    # Without a last use, a conversation would never expire.
    Transaction(tables).touch([key.hex() for table, key in damaged if table == "touched"], time.time())
