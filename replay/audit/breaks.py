"""Cache breaks: calls that paid again for what an earlier call had sent."""

import msgspec

from pager.core.cache import LOOKBACK, Usage
from pager.core.history import Kind
from pager.core.models import Model
from replay.simulation.scene import Scene

PAUSE = "a pause outlasted the cache"
_MODEL, _TOOLS, _SYSTEM = "another model", "the tools changed", "the system prompt changed"
_CHANGES = {"model_changed": _MODEL, "tools_changed": _TOOLS, "system_changed": _SYSTEM}  # by the API's names
_NOISE = 0.1  # a read may fall short by this share, and by a cache's minimum, without being a break


class Break(msgspec.Struct, frozen=True, gc=False):
    conversation: str
    call: int  # counted from 1
    cause: str
    pause: int  # seconds since the last call
    tokens: int
    dollars: float | None  # more than reading them would have cost
    cache_miss_reason: str | None = None  # as the trace recorded it


def lost_tokens(expected: int, usage: Usage, model: Model) -> int:
    lost = min(expected, usage.context) - usage.read
    return lost if lost > _NOISE * expected + model.cache_minimum else 0


def surcharge(lost: int, usage: Usage, model: Model) -> float:
    prices = model.prices_at(usage.context)
    paid = prices.cost(Usage(usage.uncached, 0, usage.write_5m, usage.write_1h)) / (usage.context - usage.read)
    return lost * (paid - prices.read / 1e6)


def likely_cause(last: Scene, scene: Scene, before: Usage, usage: Usage, model: Model, reason: str) -> str:
    """The first that fits. `reason` is the API's `cache_miss_reason`, and where it names a change, that decides.

    A transcript doesn't record the system prompt and tools, so without a reason a change there can only be inferred.
    """
    if reason in _CHANGES:
        return _CHANGES[reason]
    of_history = {
        "a compaction": scene.compacted,
        "a rewind or an edit of the history": not scene.follows(last),
        "the model drops its earlier thinking": not model.keeps_thinking and not scene.added[0].results,
        "the client shortened its history": usage.context < before.context,
    }
    if reason == "messages_changed":
        return _first(of_history, "the client changed an earlier message")
    blocks = [block for message in (last.reply, *scene.added) for block in message.blocks]
    steps = [block for block in blocks if block.kind not in (Kind.TOOL_CALL, Kind.RESULT)]
    causes = {
        "the client sets no cache marker": not scene.ttl,
        _MODEL: scene.model != last.model,
        PAUSE: scene.time - last.time > last.ttl,
        _TOOLS: [tool.digest for tool in scene.tools] != [tool.digest for tool in last.tools],
        _SYSTEM: [part.digest for part in scene.system] != [part.digest for part in last.system],
        **of_history,
        "too many new blocks to look back over": len(steps) >= LOOKBACK,
        "system prompt or tools changed, or evicted": not usage.read,
    }
    return _first(causes, "an unrecorded change in the prompt")


def _first(causes: dict[str, bool], otherwise: str) -> str:
    return next((cause for cause, fits in causes.items() if fits), otherwise)
