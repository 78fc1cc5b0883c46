"""Cutting a history into turns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pager.core import traits
from pager.core.history import Block, Kind, Link, Message, digest

_UNIQUE = 20  # characters: a shorter tool-use id may be a counter, which other conversations repeat


class Step(NamedTuple):
    call: int  # the request that first held it, or for an answer the one that got it
    message: Message
    use: Block | None = None  # a page's call, and the message with its result
    results: Message | None = None
    repeat: int = 0  # if its id was used before, the number of pages before it


@dataclass(slots=True)
class Draft:
    mark: bytes = b""
    steps: list[Step] = field(default_factory=list)


def words(blocks: Sequence[Block]) -> str:
    """What a person or the model said, without what the client adds."""
    texts = [traits.ASIDE.sub("", block.text).strip() for block in blocks if block.kind is Kind.TEXT]
    return "\n\n".join(filter(None, texts))


def drafts(history: Sequence[Link]) -> Iterator[Draft]:
    """A turn counts once it has a page or an answer."""
    draft, previous = Draft(), b""
    for step in _steps(history):
        draft.steps.append(step)
        if step.message.role == "assistant":
            draft.mark = draft.mark or _mark(draft.steps, previous)
            if not step.use:
                yield draft
                draft, previous = Draft(), draft.mark
    if draft.mark:
        yield draft


def _steps(history: Sequence[Link]) -> Iterator[Step]:
    waiting: dict[str, tuple[Message, Block]] = {}
    used: set[str] = set()
    pages = 0
    for link in history:
        message = link.message
        if message.role == "assistant":
            waiting = {tool_call.call_id: (message, tool_call) for tool_call in message.tool_calls}
            if not waiting:
                yield Step(link.replies, message)
        elif message.role == "user":
            answered = {result.call_id for result in message.results}
            for name in [name for name in waiting if name in answered]:
                yield Step(link.replies + 1, *waiting.pop(name), message, pages if name in used else 0)
                used.add(name)
                pages += 1
            if len(message.blocks) > len(message.results):
                yield Step(link.replies + 1, message)


def _mark(steps: Sequence[Step], previous: bytes) -> bytes:
    """The same in a request and in the client's transcript of it, and after the client has reshaped its history."""
    first = steps[-1]
    if first.use and len(first.use.call_id) >= _UNIQUE and not first.repeat:
        return digest(first.use.call_id)[:8]
    said = [words(step.message.blocks) for step in steps]
    outputs = [result.text for result in first.results.results] if first.results else []
    return digest(previous, *filter(None, said), first.use.digest if first.use else b"", *outputs)[:8]
