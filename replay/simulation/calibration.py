"""Making a script's sizes and cache agree with the recorded usage.

- One scale for the whole trace stands for its tokenizer. Sizes stay in the engine's estimated tokens, so that a ledger
  and a recalled page are scaled like everything else.
- What is new in each call is then stretched to the growth that was recorded.
- Growth that no stretch explains is text that the trace left out: the system prompt and tools at first, and later the
  client's reminders. It is added as text that can never be paged out.
- Where the recorded cache missed or hit against the cache model's rules, it does so in every run: see
  `recorded_cache`.
- Output is billed as recorded. What a client evidently failed to count is estimated, and kept apart.
"""

from collections.abc import Sequence
from statistics import median

from pager.core.cache import Usage
from pager.core.history import Kind, Message
from pager.core.models import Model
from pager.dialects.base import Dialect
from replay.simulation.preambles import STRETCH, filler, size_preambles
from replay.simulation.recorded_cache import follow_cache
from replay.simulation.scene import Scene, tokens_of
from traces.trace import Trace

_TELLING = 1000  # tokens of growth, from which its ratio says something about the tokenizer
_SCALES = (0.7, 2.0)
_REMINDER = 200  # tokens; less unexplained growth than this is taken for an error of the estimate
_UNFINISHED = 0.5  # some clients record the output of a stream's first event; it is then below this share of the reply


def calibrate(scenes: Sequence[Scene], trace: Trace, models: Sequence[Model], dialect: Dialect) -> float:
    """Fit the scenes to their trace, and return the scale. `models` are those that made the recording."""
    usages = [call.usage for call in trace.calls]
    scale = _scale(scenes, usages, models)
    size_preambles(scenes, trace, scale, dialect)
    follow_cache(scenes, trace.calls, scale)
    totals = [0]  # of the history's messages, running
    for index, (scene, usage, model) in enumerate(zip(scenes, usages, models, strict=True)):
        reply = tokens_of(scene.reply.blocks)
        scene.output = round(usage.output / scale) if usage else reply
        scene.uncounted = reply - scene.output if scene.output < _UNFINISHED * reply else 0
        goes_on = index and scene.keep == len(totals)  # the last reply is not counted in `totals` yet
        new = [scenes[index - 1].reply, *scene.added] if goes_on else scene.added
        del totals[scene.keep + 1 :]
        if usage and usage.context:
            growth = usage.context / scale - tokens_of((*scene.tools, *scene.system)) - totals[-1]
            if unexplained := _stretch(new, growth, model):
                last = scene.added[-1]
                new[-1] = scene.added[-1] = dialect.message(last.role, [*last.blocks, filler(dialect, unexplained)])
        for message in new:
            totals.append(totals[-1] + _counted(message, model))
    return scale


def _scale(scenes: Sequence[Scene], usages: Sequence[Usage | None], models: Sequence[Model]) -> float:
    ratios = []
    for index in range(1, len(scenes)):
        last, scene, before, usage = scenes[index - 1], scenes[index], usages[index - 1], usages[index]
        if before and usage and scene.follows(last):
            size = sum([_counted(message, models[index]) for message in (last.reply, *scene.added)])
            if size >= _TELLING:
                ratios.append((usage.context - before.context) / size)
    return min(max(median(ratios), _SCALES[0]), _SCALES[1]) if ratios else 1.0


def _stretch(messages: Sequence[Message], growth: float, model: Model) -> int:
    """Returns the growth that is left."""
    size = sum([_counted(message, model) for message in messages])
    unexplained = round(growth - size) if growth > STRETCH[1] * size + _REMINDER else 0
    factor = max((growth - unexplained) / max(size, 1), STRETCH[0])
    for message in messages:
        for block in message.blocks:
            block.tokens = round(block.tokens * factor)
    return unexplained


def _counted(message: Message, model: Model) -> int:
    return sum([block.tokens for block in message.blocks if model.keeps_thinking or block.kind is not Kind.THINKING])
