"""One recorded call, in the engine's terms."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from pager.core.cache import Iteration
from pager.core.history import Block, Message


@dataclass(slots=True, eq=False)
class Scene:
    time: float
    model: str
    ttl: int  # of the client's markers; 0 if it sets none
    tools: tuple[Block, ...]
    system: tuple[Block, ...]
    keep: int  # messages of the last history and reply
    added: list[Message]
    reply: Message
    compacted: bool
    recorded_ttl: int  # which is `ttl` unless another lifetime or model is supposed
    auto_mode: bool
    further: tuple[Iteration, ...]  # billed as recorded, in every run
    pageable: bool = True  # otherwise the proxy would send it on as it came
    shared: int = 0  # the system blocks that, with the tools, form the prefix which other users keep warm
    output: int = 0  # tokens
    uncounted: int = 0  # tokens of output that the recorded usage evidently lacks
    lag: int = 0  # seconds by which the cache's clock is behind: entries have so far outlived their time by this much
    warm: int = 0  # the system blocks that, with the tools, other conversations had in the cache at this call
    missed: bool = False  # the cache had lost the messages, for a reason that the trace doesn't show
    billed: bool = True
    needs: Mapping[str, str] = field(default_factory=dict)  # text -> the id of the newest tool call that held it

    def follows(self, last: "Scene") -> bool:
        """Its history is all of the last one, with that call's reply."""
        return self.keep == last.keep + len(last.added) + 1

    def blocks(self) -> list[Block]:
        """The preamble, and what this call adds to the history."""
        return [
            *self.tools,
            *self.system,
            *[block for message in (*self.added, self.reply) for block in message.blocks],
        ]


def tokens_of(blocks: Iterable[Block]) -> int:
    """The size of those blocks that are in the prompt."""
    return sum([block.tokens for block in blocks if not block.deferred])
