"""Which user is at the other end of a loopback connection. Only Linux tells, through sock_diag(7)."""

import os
import socket
import struct
import sys
from typing import Any

type Address = tuple[Any, ...]  # host and port first

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, _ANY = 4, 20, 1, 0xFFFFFFFF
_QUERY = struct.Struct("=IHH8x BB2xI 4s16s16s4xII")  # nlmsghdr; inet_diag_req_v2 and its inet_diag_sockid
_ANSWER = struct.Struct("=4xH10x 64xII")  # nlmsghdr's type; inet_diag_msg's user and inode


def is_another_user(peer: Address, own: Address) -> bool:
    """False where the system won't say. Root is no other user: it can read the store itself."""
    if sys.platform != "linux":
        return False
    family = socket.AF_INET6 if ":" in own[0] else socket.AF_INET
    ends = struct.pack("!HH", peer[1], own[1]), socket.inet_pton(family, peer[0]), socket.inet_pton(family, own[0])
    header = _QUERY.size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK, _NETLINK_SOCK_DIAG) as kernel:
            kernel.send(_QUERY.pack(*header, family, socket.IPPROTO_TCP, _ANY, *ends, _ANY, _ANY))
            kind, user, inode = _ANSWER.unpack_from(kernel.recv(4096))
    except (OSError, struct.error):
        return False
    # A socket that has been closed has no inode, and may be shown as root's whoever had it.
    return kind == _SOCK_DIAG_BY_FAMILY and (not inode or user not in (0, os.geteuid()))
