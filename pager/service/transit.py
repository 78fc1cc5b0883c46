"""What a proxy keeps of a request while the upstream answers it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus

from pager.core.events import Event
from pager.core.quotas import is_subscription, quotas
from pager.dialects.base import Dialect, Reply, Undecodable
from pager.dialects.compression import decompress
from pager.dialects.limits import MAX_ERROR, MAX_RESPONSE
from pager.dialects.providers.frames import CONTENT_TYPE, Frames, has_botocore
from pager.dialects.providers.table import Provider
from pager.engine.accounts.rejections import REJECTIONS
from pager.engine.accounts.step import Step
from pager.service.branches import Last

_ERROR = 8192  # bytes that are read of a rejection


class Transit:
    """One request on its way, from before it is forwarded until its response has passed."""

    def __init__(self, dialect: Dialect, event: Event, settle: Callable[["Transit"], bool]) -> None:
        self.dialect = dialect
        self.event = event
        self.body: bytes | None = None  # what to forward instead; None to forward it as it came
        self.refusal = ""  # why nothing may be forwarded now, so that the client must try again
        self.is_in_outage = False  # its plan is frozen because the store can't be read
        self.step: Step | None = None
        self.last: Last | None = None  # where its caller's next request will look for what the response taught
        self.captured: tuple[Mapping[str, str], bytes] | None = None  # the headers and body, kept only for a capture
        self.provider: Provider | None = None
        self.secrets: tuple[str, ...] = ()  # credentials that are not in its headers: our token, or a key to sign with
        self._settle = settle
        self._frames: Frames | None = None  # if the response is in frames; the copy is then of the events in them
        self.encoding = ""
        self.response = bytearray()  # empty if it was too long to keep
        self._received = 0

    def refuse(self, reason: str) -> None:
        """Have nothing forwarded, and the client try again."""
        self.refusal = reason
        self.event.failures.append(f"a client was asked to try again, because {reason}")

    def respond(self, status: int, headers: Mapping[str, str]) -> None:
        """Note the response's status and headers."""
        self.event.status, self.event.quotas = status, quotas(headers)
        self.event.subscription |= is_subscription(headers)
        self.encoding = headers.get("content-encoding", "")
        if headers.get("content-type", "").startswith(CONTENT_TYPE) and has_botocore():
            self._frames = Frames()

    def feed(self, chunk: bytes) -> None:
        """Keep a copy of the next part of the response's body, unless that makes it longer than any real one."""
        self._received += len(chunk)
        if self._received <= self._limit:
            # Frame by frame, since to read thousands at the end would hold up every other stream.
            self.response += self._frames.events(chunk) if self._frames and not self.encoding else chunk
        else:
            self.response.clear()

    def finish(self) -> bool:
        """Settle the request, and return whether the client should be told to retry."""
        if self._received > self._limit:
            self.event.failures.append(f"a response of over {self._limit >> 20} MB was relayed, but not read")
        elif self._frames and self.encoding:
            with suppress(Undecodable):
                self.response, self.encoding = bytearray(self._frames.events(self._unpacked())), ""
        return self._settle(self)

    def answer(self) -> str:
        """The text of the response. Empty if it can't be read."""
        try:
            return self.dialect.answer(self._unpacked())
        except Undecodable:
            return ""

    def reply(self) -> Reply:
        """What the response says of its usage, its tool calls or its error."""
        try:
            if self.event.status in REJECTIONS:  # gateways put the cause and its numbers in fields of their own
                return Reply(error=self._unpacked()[:_ERROR].decode(errors="replace"))
            return self.dialect.reply(self._unpacked())
        except Undecodable:
            return Reply()

    @property
    def _limit(self) -> int:
        return MAX_ERROR if self.event.status >= HTTPStatus.BAD_REQUEST else MAX_RESPONSE

    def _unpacked(self) -> bytes:
        return decompress(bytes(self.response), self.encoding, self._limit)
