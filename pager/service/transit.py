"""What a proxy keeps of a request while the upstream answers it."""

from collections.abc import Callable, Mapping

from pager.core.events import Event
from pager.core.quotas import is_subscription, quotas
from pager.dialects.base import Dialect, Reply, Undecodable
from pager.dialects.compression import decompress
from pager.dialects.limits import MAX_BODY
from pager.engine.accounts.rejections import REJECTIONS
from pager.engine.accounts.step import Step

_ERROR = 8192  # bytes that are read of a rejection


class Transit:
    """One request on its way, from before it is forwarded until its response has passed."""

    def __init__(self, dialect: Dialect, event: Event, settle: Callable[["Transit"], bool]) -> None:
        self.dialect = dialect
        self.event = event
        self.body: bytes | None = None  # what to forward instead; None to forward it as it came
        self.step: Step | None = None
        self.captured: tuple[Mapping[str, str], bytes] | None = None  # the headers and body, kept only for a capture
        self._settle = settle
        self.encoding = ""
        self.response = bytearray()

    def respond(self, status: int, headers: Mapping[str, str]) -> None:
        """Note the response's status and headers."""
        self.event.status, self.event.quotas = status, quotas(headers)
        self.event.subscription |= is_subscription(headers)
        self.encoding = headers.get("content-encoding", "")

    def feed(self, chunk: bytes) -> None:
        """Keep a copy of the next part of the response's body."""
        if len(self.response) < MAX_BODY:
            self.response += chunk

    def finish(self) -> bool:
        """Settle the request, and return whether the client should be told to retry."""
        return self._settle(self)

    def answer(self) -> str:
        """The text of the response. Empty if it can't be read."""
        try:
            return self.dialect.answer(decompress(bytes(self.response), self.encoding))
        except Undecodable:
            return ""

    def reply(self) -> Reply:
        """What the response says of its usage, its tool calls or its error."""
        try:
            body = decompress(bytes(self.response), self.encoding)
            if self.event.status in REJECTIONS:  # gateways put the cause and its numbers in fields of their own
                return Reply(error=body[:_ERROR].decode(errors="replace"))
            return self.dialect.reply(body)
        except Undecodable:
            return Reply()
