"""`ctxpager off` for a user, or for the replicas of a gateway, which share no folder.

All users' switches are in the part of the store that belongs to no user, so that a request reads them in one lookup.
"""

from collections.abc import Callable

from pager.home.switch import Off
from pager.store.transaction import Transaction


def switched_off(transaction: Transaction, user: str) -> Off:
    """What is off for a user. What was switched off without naming one holds for all."""
    found = transaction.tables.get_many("off", {_key(""), _key(user)}, list[str])
    return Off(name for names in found.values() for name in names)


def switch(transaction: Transaction, user: str, change: Callable[[set[str]], set[str]]) -> None:
    """Replace the names that are off for a user."""
    before = transaction.tables.get("off", _key(user), list[str]) or []
    transaction.tables.put("off", _key(user), sorted(change(set(before))))


def _key(user: str) -> bytes:
    return user.encode()
