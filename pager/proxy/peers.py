"""Which user is at the other end of a loopback connection. Only Linux tells, through sock_diag(7).

Elsewhere it can still be shown that a connection is the user's own, by finding it in one of their processes.
"""

import os
import socket
import struct
import sys
from contextlib import suppress
from typing import Any

import psutil

type Address = tuple[Any, ...]  # host and port first

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, _ANY = 4, 20, 1, 0xFFFFFFFF
_NOBODY = -1
_QUERY = struct.Struct("=IHH8x BB2xI 4s16s16s4xII")  # nlmsghdr; inet_diag_req_v2 and its inet_diag_sockid
_ANSWER = struct.Struct("=4xH10x 64xII")  # nlmsghdr's type; inet_diag_msg's user and inode


def is_another_user(peer: Address, own: Address) -> bool:
    """False where the system won't say. Root is no other user: it can read the store itself."""
    return _owner(peer, own) not in (None, 0, _our_user())


def is_own_user(peer: Address, own: Address) -> bool:
    """False where that can't be shown. Where the system won't say, it takes a look at every process."""
    owner = _owner(peer, own)
    return _is_in_own_process(peer, own) if owner is None else owner == _our_user()


def _our_user() -> int | None:
    return None if sys.platform == "win32" else os.geteuid()


def _is_in_own_process(peer: Address, own: Address) -> bool:
    user, ends = psutil.Process().username(), (tuple(peer[:2]), tuple(own[:2]))
    for process in reversed(list(psutil.process_iter())):  # an agent is likely to be among the newest
        with suppress(psutil.Error, OSError):
            if process.username() != user:
                continue
            if any((tuple(each.laddr), tuple(each.raddr)) == ends for each in process.net_connections("tcp")):
                return True
    return False


def _owner(peer: Address, own: Address) -> int | None:
    """The id of the user at the other end. None if the system won't say."""
    if sys.platform != "linux":
        return None
    family = socket.AF_INET6 if ":" in own[0] else socket.AF_INET
    ends = struct.pack("!HH", peer[1], own[1]), socket.inet_pton(family, peer[0]), socket.inet_pton(family, own[0])
    header = _QUERY.size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(_QUERY.pack(*header, family, socket.IPPROTO_TCP, _ANY, *ends, _ANY, _ANY))
            kind, user, inode = _ANSWER.unpack_from(kernel.recv(4096))
    except (OSError, struct.error):
        return None
    if kind != _SOCK_DIAG_BY_FAMILY:
        return None
    # A socket that has been closed has no inode, and may be shown as root's whoever had it.
    return int(user) if inode else _NOBODY
