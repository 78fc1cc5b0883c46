"""Conversations expire whole, by their last use."""

from collections.abc import Collection

from pager.engine.records import Head, Latest
from pager.store.tables import BY_CONVERSATION, Tables, decode, prefix

DAY = 24 * 3600
_LONGEST_TICK = 7 * DAY


def tick(tables: Tables, now: float) -> float:
    """The store's own clock. It never runs back or leaps, so a wrong system time can't expire everything at once."""
    clock, seen = tables.get("meta", b"clock", tuple[float, float]) or (0.0, now)
    clock += min(max(now - seen, 0), _LONGEST_TICK)
    tables.put("meta", b"clock", (clock, now))
    return clock


def expire(tables: Tables, now: float, days: float) -> None:
    oldest = tick(tables, now) - days * DAY
    remove(tables, {key.hex() for key, value in tables.scan("touched") if decode(value, float) < oldest})


def remove(tables: Tables, conversations: Collection[str]) -> None:
    if not conversations:
        return
    doomed = [
        (table, key)
        for table in BY_CONVERSATION
        for name in conversations
        for key, _ in tables.scan(table, prefix(name))
    ]
    doomed += [
        ("heads", key) for key, value in tables.scan("heads") if decode(value, Head).conversation in conversations
    ]
    doomed += [
        ("lanes", key) for key, value in tables.scan("lanes") if decode(value, Latest).conversation in conversations
    ]
    for table, key in doomed:
        tables.delete(table, key)
