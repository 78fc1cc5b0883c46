"""Making a script's sizes and cache agree with the recorded usage.

- One scale for the whole trace stands for its tokenizer. Sizes stay in the engine's estimated tokens, so that a ledger
  and a recalled page are scaled like everything else.
- What is new in each call is then stretched to the growth that was recorded.
- Growth that no stretch explains is text that the trace left out: the system prompt and tools at first, and later the
  client's reminders. It is added as text that can never be paged out.
- Where the recorded cache missed or hit against the cache model's rules, it does so in every run.
- Output is billed as recorded. What a client evidently failed to count is estimated, and kept apart.
"""

import dataclasses
import math
from collections.abc import Sequence
from itertools import groupby, pairwise
from statistics import median

from pager.cache import Usage
from pager.dialects.base import Dialect
from pager.history import Block, Kind, Message
from pager.models import Model
from replay.simulation.scene import Scene

UNRECORDED = "(unrecorded)"
_USUAL_PREAMBLE = 20_000  # tokens, for a trace that records neither it nor its size
_TELLING = 1000  # tokens of growth, from which its ratio says something about the tokenizer
_SCALES = (0.7, 2.0)
_STRETCH = (0.6, 1.3)
_REMINDER = 200  # tokens; less unexplained growth than this is taken for an error of the estimate
_MISS = 0.8  # a read below this share of the last context is a miss
_UNFINISHED = 0.5  # some clients record the output of a stream's first event; it is then below this share of the reply


def calibrate(
    scenes: Sequence[Scene], usages: Sequence[Usage | None], models: Sequence[Model], dialect: Dialect
) -> float:
    """Returns the scale. `models` are those that made the recording."""
    scale = _scale(scenes, usages, models)
    _size_preambles(scenes, usages, scale, dialect)
    _follow_cache(scenes, usages, scale)
    totals = [0]  # of the history's messages, running
    for index, (scene, usage, model) in enumerate(zip(scenes, usages, models, strict=True)):
        reply = _tokens(scene.reply.blocks)
        scene.output = round(usage.output / scale) if usage else reply
        scene.uncounted = reply - scene.output if scene.output < _UNFINISHED * reply else 0
        goes_on = index and scene.keep == len(totals)  # the last reply is not counted in `totals` yet
        new = [scenes[index - 1].reply, *scene.added] if goes_on else scene.added
        del totals[scene.keep + 1 :]
        if usage and usage.context:
            growth = usage.context / scale - _tokens((*scene.tools, *scene.system)) - totals[-1]
            if unexplained := _stretch(new, growth, model):
                last = scene.added[-1]
                new[-1] = scene.added[-1] = dialect.message(last.role, [*last.blocks, _filler(dialect, unexplained)])
        for message in new:
            totals.append(totals[-1] + _counted(message, model))
    return scale


def _scale(scenes: Sequence[Scene], usages: Sequence[Usage | None], models: Sequence[Model]) -> float:
    ratios = []
    for index in range(1, len(scenes)):
        last, scene, before, usage = scenes[index - 1], scenes[index], usages[index - 1], usages[index]
        if before and usage and scene.follows(last):
            size = sum([_counted(message, models[index]) for message in (last.reply, *scene.added)])
            ratios += [(usage.context - before.context) / size] * (size >= _TELLING)
    return min(max(median(ratios), _SCALES[0]), _SCALES[1]) if ratios else 1.0


def _size_preambles(scenes: Sequence[Scene], usages: Sequence[Usage | None], scale: float, dialect: Dialect) -> None:
    """Give each scene a system prompt and tools of the billed size, with the client's two markers."""
    factor = 1.0  # for recorded ones; it stays where they change in the middle of a history
    for (tools, recorded), group in groupby(
        zip(scenes, usages, strict=True), lambda each: (each[0].tools, each[0].system)
    ):
        calls = list(group)
        size, system = _preamble_size(calls, scale), list(recorded)
        if size and recorded:
            factor = min(max(size / max(_tokens((*tools, *recorded)), 1), _STRETCH[0]), _STRETCH[1])
        for block in (*tools, *recorded):
            block.tokens = round(block.tokens * factor)
        if not recorded:
            size = max(size - _tokens(tools), 2) if size else _USUAL_PREAMBLE
            reads = [round(usage.read / scale) for _, usage in calls if usage and usage.read]
            shared = min([*reads, size - 1]) if reads else size // 2  # what other conversations keep in the cache
            system = [_filler(dialect, shared), _filler(dialect, size - shared)]
        if ttl := calls[0][0].ttl:
            system[-2:] = [dialect.marked(block, ttl) for block in system[-2:]]
        sized = tuple(system)
        for scene, _ in calls:
            scene.system = sized


def _preamble_size(calls: Sequence[tuple[Scene, Usage | None]], scale: float) -> int:
    """0 if unknown. A trace may begin in the middle of a history, so the smallest of its fresh starts tells."""
    sizes = [
        max(round(usage.context / scale) - sum([_tokens(message.blocks) for message in scene.added]), 1)
        for scene, usage in calls
        if usage and not scene.keep
    ]
    return min(sizes, default=0)


def _follow_cache(scenes: Sequence[Scene], usages: Sequence[Usage | None], scale: float) -> None:
    for scene, usage in zip(scenes, usages, strict=True):
        scene.warm = bool(usage and usage.read)
    for (last, before), (scene, usage) in pairwise(zip(scenes, usages, strict=True)):
        scene.lag = last.lag
        if not before or not usage:
            continue
        overdue = scene.time - last.time - last.ttl
        if not scene.keep:
            scene.missed = usage.read < _MISS * scale * _tokens((*scene.tools, *scene.system))
        elif scene.follows(last):
            hit = usage.read >= _MISS * before.context
            scene.missed = not hit and overdue < 0
            scene.lag += math.ceil(overdue) if hit and overdue > 0 else 0


def _stretch(messages: Sequence[Message], growth: float, model: Model) -> int:
    """Returns the growth that is left."""
    size = sum([_counted(message, model) for message in messages])
    unexplained = round(growth - size) if growth > _STRETCH[1] * size + _REMINDER else 0
    factor = max((growth - unexplained) / max(size, 1), _STRETCH[0])
    for message in messages:
        for block in message.blocks:
            block.tokens = round(block.tokens * factor)
    return unexplained


def _filler(dialect: Dialect, tokens: int) -> Block:
    return dataclasses.replace(dialect.text(UNRECORDED), tokens=tokens)


def _tokens(blocks: Sequence[Block]) -> int:
    return sum([block.tokens for block in blocks if not block.deferred])


def _counted(message: Message, model: Model) -> int:
    return sum([block.tokens for block in message.blocks if model.keeps_thinking or block.kind is not Kind.THINKING])
