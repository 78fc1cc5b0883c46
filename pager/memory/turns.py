"""Cutting a history into turns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from pager.core import traits
from pager.core.history import UNIQUE_ID, Block, Kind, Link, Message, digest


class Move(NamedTuple):
    """One thing that the user or the model did in a turn."""

    call: int  # the request that first had it, or for an answer the one that got it
    message: Message
    tool_call: Block | None = None  # of a page, and the message with its result
    results: Message | None = None
    repeat: int = 0  # if its id was used before, the number of pages before it


@dataclass(slots=True)
class Draft:
    mark: bytes = b""
    moves: list[Move] = field(default_factory=list)


def words(blocks: Sequence[Block]) -> str:
    """What a person or the model said, without the client's reminders. Stored turns are recognised by it."""
    texts = [traits.ASIDE.sub("", block.text).strip() for block in blocks if block.kind is Kind.TEXT]
    return "\n\n".join(filter(None, texts))


def typed(blocks: Sequence[Block]) -> str:
    """What a person typed for the model: the same without notifications, summaries and the texts of commands."""
    texts = [block.text for block in blocks if block.kind is Kind.TEXT]
    own = [text for before, text in pairwise(["", *texts]) if not traits.EXPANDED_COMMAND.match(before)]
    bare = [traits.ASIDE.sub("", traits.BOILERPLATE.sub("", text)).strip() for text in own]
    return "\n\n".join(filter(None, bare))


def drafts(history: Sequence[Link]) -> Iterator[Draft]:
    """A turn counts once it has a page or an answer."""
    draft, previous = Draft(), b""
    for move in _moves(history):
        draft.moves.append(move)
        if move.message.role == "assistant":
            draft.mark = draft.mark or _mark(draft.moves, previous)
            if not move.tool_call:
                yield draft
                draft, previous = Draft(), draft.mark
    if draft.mark:
        yield draft


def _moves(history: Sequence[Link]) -> Iterator[Move]:
    waiting: dict[str, tuple[Message, Block]] = {}
    used: set[str] = set()
    pages = 0
    for link in history:
        message = link.message
        if message.role == "assistant":
            waiting = {tool_call.call_id: (message, tool_call) for tool_call in message.tool_calls}
            if not waiting:
                yield Move(link.replies, message)
        elif message.role == "user":
            answered = {result.call_id for result in message.results}
            for name in [name for name in waiting if name in answered]:
                yield Move(link.replies + 1, *waiting.pop(name), message, pages if name in used else 0)
                used.add(name)
                pages += 1
            if len(message.blocks) > len(message.results):
                yield Move(link.replies + 1, message)


def _mark(moves: Sequence[Move], previous: bytes) -> bytes:
    """The same in a request and in the client's transcript of it, and after the client has reshaped its history."""
    first = moves[-1]
    if first.tool_call and len(first.tool_call.call_id) >= UNIQUE_ID and not first.repeat:
        return digest(first.tool_call.call_id)[:8]
    said = [words(move.message.blocks) for move in moves]
    outputs = [result.text for result in first.results.results] if first.results else []
    return digest(previous, *filter(None, said), first.tool_call.digest if first.tool_call else b"", *outputs)[:8]
