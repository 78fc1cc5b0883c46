"""Whose each row is, and which other rows it needs. Expiry, erasing, checking and copying all go by that."""

from collections.abc import Callable

from pager.engine.plan.plan import Change
from pager.engine.state.records import Head, Latest
from pager.store.messages import LinkRecord
from pager.store.tables import PREFIX, decode, prefix

OF_NO_CONVERSATION = ("meta", "upstreams", "users", "off", "edited")
_BY_PROJECT = ("postings", "files", "faults")  # their keys end with the conversation


def owner_of(table: str, key: bytes, payload: Callable[[], bytes]) -> bytes:
    """The conversation that a row belongs to. Empty if it belongs to none. Few rows need their payload for that."""
    if table == "heads":
        return prefix(decode(table, payload(), Head).conversation)
    if table == "lanes":
        return prefix(decode(table, payload(), Latest).conversation)
    if table in OF_NO_CONVERSATION:
        return b""
    return key[-PREFIX:] if table in _BY_PROJECT else key[:PREFIX]


def needed_by(table: str, key: bytes, payload: bytes) -> list[tuple[str, bytes]]:
    """The table and the key of each row that this one refers to."""
    start = key[:PREFIX]
    if table == "heads":
        head = decode(table, payload, Head)
        start, targets = prefix(head.conversation), {"changes": head.plan}
    elif table == "changes":
        targets = {"changes": decode(table, payload, Change).parent}
    elif table == "links":
        link = decode(table, payload, LinkRecord)
        targets = {"links": link.parent, "messages": link.message}
    else:
        return []
    return [(name, start + end) for name, end in targets.items() if end]
