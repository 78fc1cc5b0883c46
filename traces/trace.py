"""A trace: the calls of one conversation, whatever format recorded them.

Messages are in the Messages API's form, and each is held once: a call says how its history differs from the last.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from pager.core.cache import FIVE_MINUTES, Iteration, Usage
from pager.core.plain import Json, Preamble


@dataclass(slots=True)
class Call:
    """One request and its reply.

    Its history is the first `keep` messages of the last call's history and reply, followed by `added`. So `keep`
    is all of them in the ordinary case, fewer after a rewind, and none at the start or after a compaction.
    Each tool call has one result, first in the next message, and no block holds a cache marker.
    """

    time: float  # Unix seconds; never before the last call's
    model: str  # empty where the trace names none; with `-fast` at its end in fast mode
    keep: int
    added: list[Json]  # ends with a user or system message; content is always a list of blocks
    reply: list[Json]  # the blocks of the assistant's message; never empty
    usage: Usage | None = None  # as the API reported it, for one pass over the prompt and the whole reply
    preamble: Preamble | None = None  # where it was recorded; calls share one object while it stays the same
    compacted: bool = False  # the client compacted its history just before this call
    id: str = ""  # the same in every file that repeats this call; empty where the trace gives none
    ttl: int = FIVE_MINUTES  # of the client's cache marker in its messages, in seconds; 0 if it is known to set none
    auto_mode: bool | None = None  # the server judged its tool calls, so all had to stay; None if the trace doesn't say
    further: tuple[Iteration, ...] = ()  # what was billed besides `usage`
    inherited: bool = False  # a fork copied it from its parent, so it was not billed here
    miss_reason: str = ""  # the type of the API's `cache_miss_reason`, where it gave one


@dataclass(slots=True)
class Trace:
    name: str  # for people: the file's name, and the agent's or the instance's where a file holds several
    format: str
    calls: list[Call]
    project: str = ""
    session: str = ""
    agent: str = ""  # a subagent's id; empty for the main conversation
    provider: str = ""  # whose usual prices an unknown model gets, unless they are Anthropic's
    folder: str = ""  # where its agent worked, if the trace says
    warnings: Counter[str] = field(default_factory=Counter)  # what was skipped or mended, and how often
    headless: bool = False  # a program began it, as with `claude -p`, if the trace says
    whole_requests: bool = False  # a preamble is all that was sent before the messages, even if it is empty
    preamble_tokens: int = 0  # the client's own estimate, where it recorded that but not the preamble

    def histories(self) -> Iterator[tuple[Call, list[Json]]]:
        """Each call with its whole history. The list is reused, so copy it to keep it."""
        history: list[Json] = []
        for call in self.calls:
            history[call.keep :] = call.added
            yield call, history
            history.append({"role": "assistant", "content": call.reply})
