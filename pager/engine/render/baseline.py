"""The baseline: the request that the client would have sent without us. Every figure of savings compares with it.

It is not quite the client's history, which has been shaped by our being there:

- The model would not have called our tools, nor made a call again for a page that was out. Those calls and their
  results are left out.
- The client would have compacted a history that neared the window. It didn't, because it goes by the usage that the
  API reports, which is the view's. So from there on the baseline is a summary and what has come since.
"""

import dataclasses
from collections.abc import Container, Sequence

import msgspec

from pager.core.history import Block, Kind, Link, Message, Request
from pager.core.models import Model
from pager.core.tool_names import OUR_TOOLS
from pager.dialects.base import Dialect
from pager.engine.plan.parts import PageKey
from pager.engine.plan.plan import NO_PLAN
from pager.engine.render.markers import client_markers
from pager.engine.render.view import View, shared_links

SUMMARY_TOKENS = 4200  # the median of 33 compactions in public transcripts
_RESERVE = 33_000  # Claude Code compacts when so many tokens of the window are left


class Compaction(msgspec.Struct, frozen=True, array_like=True):
    """A compaction that the client would have made without us."""

    link: int  # the first of the history that it keeps
    head: bytes  # of that link
    tokens: int  # that this and earlier ones took out

    def applies_to(self, history: Sequence[Link]) -> bool:
        """Whether this history is of the line on which it would have been made."""
        return self.link < len(history) and history[self.link].head == self.head


def compaction_threshold(model: Model) -> int:
    """The size of a prompt at which the client compacts."""
    return model.window - min(_RESERVE, model.window // 4)


class Baseline:
    """The view that the client alone would have sent. It is kept from one request to the next only for speed."""

    def __init__(self, dialect: Dialect) -> None:
        self.view = View(dialect)
        self.markers: dict[int, int] = {}
        self.compaction: Compaction | None = None
        self._source: list[Link] = []  # the client's history, as far as it has been read
        self._links: list[Link] = []  # that, less the calls that were made because of us
        self._after: list[tuple[int, int]] = []  # for each link of the source: len(_links), and the last marker dropped
        self._our_calls: set[PageKey] = set()
        self._summary: Link | None = None

    def render(
        self, request: Request, model: Model, compaction: Compaction | None, repeats: Container[PageKey]
    ) -> None:
        """Bring it up to this request. `repeats` are the pages that only brought back one that was out."""
        self._follow(request.history, repeats)
        self.compaction = compaction if compaction and compaction.applies_to(request.history) else None
        history = self._links.copy()
        if self.compaction:
            start, _ = self._after[self.compaction.link - 1]
            history[:start] = [self._summary_for(self.compaction)]
        request = dataclasses.replace(request, history=history or request.history)
        self.view.render(request, NO_PLAN, model)
        self.markers = client_markers(self.view, request)
        if dropped := self._after[-1][1]:
            self.markers.setdefault(self.view.prompt.end, dropped)

    def compacted(self, history: Sequence[Link]) -> Compaction | None:
        """A compaction of what was last rendered, which keeps the newest exchange. None if there is no other."""
        replies = [index for index, link in enumerate(history) if link.message.role == "assistant"]
        earliest = self.compaction.link if self.compaction else 0
        if not replies or replies[-1] <= earliest:
            return None
        tokens = self.view.prompt.tokens
        gone = tokens[self.view.newest_position] - tokens[self.view.starts[0]] - SUMMARY_TOKENS
        before = self.compaction.tokens if self.compaction else 0
        return Compaction(replies[-1], history[replies[-1]].head, before + gone) if gone > 0 else None

    def _follow(self, history: Sequence[Link], repeats: Container[PageKey]) -> None:
        known = shared_links(self._source, history, len(self._source))
        del self._source[known:], self._after[known:]
        length, dropped = self._after[-1] if self._after else (0, 0)
        del self._links[length:]
        for link in history[known:]:
            ours = self._our_blocks(link, repeats)
            dropped = max([dropped, *[ttl for block in ours for ttl in block.markers]])
            if not ours:
                self._links.append(link)
            elif rest := tuple([block for block in link.message.blocks if block not in ours]):
                self._links.append(dataclasses.replace(link, message=Message(link.message.role, rest, b"")))
            self._after.append((len(self._links), dropped))
            self._source.append(link)

    def _our_blocks(self, link: Link, repeats: Container[PageKey]) -> Sequence[Block]:
        """All of a reply whose calls were made only because of us; else just those calls, or their results."""
        message = link.message
        tool_calls = [
            c for c in message.tool_calls if c.tool.startswith(OUR_TOOLS) or (link.replies, c.call_id) in repeats
        ]
        if tool_calls:
            self._our_calls.update([(link.replies, tool_call.call_id) for tool_call in tool_calls])
            return message.blocks if len(tool_calls) == len(message.tool_calls) else tool_calls
        return [result for result in message.results if (link.replies, result.call_id) in self._our_calls]

    def _summary_for(self, compaction: Compaction) -> Link:
        """The same object for as long as it can be, since a view knows by that what it has already rendered."""
        if not self._summary or self._summary.head != compaction.head:
            summary = Block(Kind.TEXT, b"", compaction.head, SUMMARY_TOKENS)
            self._summary = Link(Message("user", (summary,), b""), compaction.head, b"", 0, 0)
        return self._summary
