"""How a history is stored: each message once, and a link for each of its places."""

from collections.abc import Mapping
from typing import NamedTuple

from pager.core.history import Role


class LinkRecord(NamedTuple):
    """A message's place in a history."""

    parent: bytes  # the head before it
    message: bytes  # its digest


class MessageRecord(NamedTuple):
    """A message, without its thinking."""

    role: Role
    blocks: list[bytes]  # as they were on the wire


def path_to(head: bytes, links: Mapping[bytes, LinkRecord]) -> list[bytes]:
    """The digests of the messages of the history that ends at `head`, oldest first."""
    digests = []
    while link := links.get(head):
        digests.append(link.message)
        head = link.parent
    return digests[::-1]
