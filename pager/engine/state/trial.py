"""A trial: finding out whether a rejection was our doing, by what becomes of the client's retry."""

from collections.abc import Sequence

import msgspec

from pager.core.history import Link, Request, digest


def what_is_asked(request: Request) -> bytes:
    """A digest of what a client may itself give up in a retry: its betas, its settings and its deferral of tools."""
    tools = b"".join([tool.digest for tool in request.tools])
    return digest(request.caller.betas, request.settings, tools)


class Trial(msgspec.Struct, frozen=True, omit_defaults=True):
    """How the retry of one rejected history differs from it. accounts/rejections.py explains the steps."""

    head: bytes
    replies: int  # a person may try again in other words, so any request with as many is on trial
    plan: bytes  # the one that was first rejected, which is put back if it was not at fault
    asked: bytes  # see `what_is_asked`
    suspects: tuple[str, ...] = ()  # the quirks that the retry allows for
    named: tuple[str, ...] = ()  # those of them that the error points to
    window: int = 0  # that the retry must fit, in reported tokens
    size: int = 0  # of the rejected view, in estimated ones
    drops_thinking: bool = False  # the API has refused it as bound to another view
    is_last: bool = False  # the retry is the last accepted view, under the client's own markers

    def is_in(self, history: Sequence[Link]) -> bool:
        """Whether this history still has all that was rejected."""
        return any(link.head == self.head for link in reversed(history))
