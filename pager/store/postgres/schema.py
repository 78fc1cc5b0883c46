"""The schema, which is made and migrated on first use.

All of the store's tables lie in `ctxpager_rows`, as they lie in LMDB's one tree, so both back ends have the same keys
and values. The one row of `ctxpager_state` comes with every lookup, at no further round trip.
"""

from typing import Any, LiteralString, NamedTuple

import psycopg

from pager.store.failures import StoreTooNew

LOCKS = 0x63747870  # the first half of each of our advisory locks, which keeps them apart from other programs'
MIGRATING = 0  # a second half. Each user has one too
# A release only ever adds to this list. The schema's version is the number of steps that have been taken.
MIGRATIONS: list[LiteralString] = [
    """
    CREATE TABLE ctxpager_state (version integer NOT NULL, identity uuid NOT NULL, epoch bigint NOT NULL);
    INSERT INTO ctxpager_state VALUES (0, gen_random_uuid(), 0);
    CREATE TABLE ctxpager_rows (
        user_name text COLLATE "C",
        table_name text COLLATE "C",
        key bytea,
        conversation bytea,
        payload bytea NOT NULL,
        PRIMARY KEY (user_name, table_name, key)
    );
    CREATE INDEX ON ctxpager_rows (conversation);
    ALTER TABLE ctxpager_rows ALTER payload SET STORAGE EXTERNAL;  -- what is large is compressed already
    """,
]

type Connection = psycopg.Connection[tuple[Any, ...]]


class State(NamedTuple):
    """The row of `ctxpager_state`."""

    version: int
    identity: object  # drawn when the schema was made, so a database that was emptied has another
    epoch: int  # how often something has been erased


class Outdated(Exception):
    """The schema must be migrated before it is used."""


def check_version(version: int, location: str) -> None:
    """Raise unless this is the version that we read and write."""
    if version > len(MIGRATIONS):
        reason = "it was written by a newer ctxpager"
        raise StoreTooNew(f"The store in {location} can't be used: {reason}. Upgrade.", reason)
    if version < len(MIGRATIONS):
        raise Outdated


def is_made(connection: Connection) -> bool:
    """Whether there is a schema, of any version."""
    return connection.execute("SELECT to_regclass('ctxpager_state') IS NOT NULL").fetchall() == [(True,)]


def migrate(connection: Connection) -> None:
    """Bring the schema up to date, all at once. Of replicas that start together, one does and the others wait."""
    with connection.transaction():
        connection.execute("SELECT pg_advisory_xact_lock(%s, %s)", (LOCKS, MIGRATING))
        [(version,)] = connection.execute("SELECT version FROM ctxpager_state") if is_made(connection) else [(0,)]
        for step in MIGRATIONS[version:]:
            connection.execute(step)
        connection.execute("UPDATE ctxpager_state SET version = greatest(version, %s)", (len(MIGRATIONS),))
