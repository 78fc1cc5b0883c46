"""The users of a gateway. Their records are in the part of the store that belongs to no user."""

import hashlib
import secrets
import time

import msgspec

from pager.core.errors import UserError
from pager.store.storage import Storage
from pager.store.transaction import Transaction

TOKEN_PREFIX = "ctxp_"
_MAX_NAME = 64  # bytes. It names a folder too, where each byte may take three


class User(msgspec.Struct, frozen=True):
    """Someone who has been given a token. One who was removed keeps this record, since their pages are still there."""

    name: str
    token_hash: bytes  # empty once they have been removed
    added: float
    group: str = ""  # whose members can recall from each other's conversations


def hash_of(token: bytes) -> bytes:
    """What is kept of a token. One with 192 random bits can't be guessed, so a quick hash is enough."""
    return hashlib.sha256(token).digest()


def all_users(transaction: Transaction) -> list[User]:
    """Every user that there has been, by name."""
    return [user for _, user in transaction.tables.scan("users", User)]


def add_user(storage: Storage, name: str, group: str = "") -> str:
    """Add a user, and return their token. It can't be found out again."""
    _check_name("user", name)
    if group:
        _check_name("group", group)
    token = TOKEN_PREFIX + secrets.token_hex(24)

    def add(transaction: Transaction) -> None:
        if _active(transaction, name):
            raise UserError(f"There is a user {name!r} already. For a new token or group, remove them first.")
        for other in all_users(transaction):
            if other.name != name and other.name.casefold() == name.casefold():  # some disks would give both one folder
                raise UserError(f"The name {name!r} differs from {other.name!r} only in case. Choose another.")
        transaction.tables.put("users", name.encode(), User(name, hash_of(token.encode()), time.time(), group))

    storage.write(add, durable=True)
    return token


def remove_user(storage: Storage, name: str) -> None:
    """End a user's token, and their share in their group."""

    def remove(transaction: Transaction) -> None:
        if not (user := _active(transaction, name)):
            raise UserError(f"There is no user {name!r}. `ctxpager users list` lists all.")
        transaction.tables.put("users", name.encode(), User(name, b"", user.added))

    storage.write(remove, durable=True)


def _active(transaction: Transaction, name: str) -> User | None:
    return next((user for user in all_users(transaction) if user.name == name and user.token_hash), None)


def _check_name(kind: str, name: str) -> None:
    if not name or name != name.strip() or not name.isprintable() or len(name.encode()) > _MAX_NAME:
        raise UserError(
            f"A {kind}'s name has printable characters, 1 to {_MAX_NAME} bytes, and no space at either end."
        )
