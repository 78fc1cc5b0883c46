"""The tools and system prompt of each scene: their size, the shared prefix among them, and the client's markers."""

import dataclasses
from collections.abc import Sequence
from itertools import groupby

from pager.core.cache import ONE_HOUR, Usage
from pager.core.history import Block
from pager.dialects.base import Dialect
from replay.simulation.scene import Scene, tokens_of
from traces.formats import claude_code
from traces.trace import Trace

UNRECORDED = "(unrecorded)"
STRETCH = (0.6, 1.3)  # how far an estimated size may be corrected
_USUAL_SIZE = 20_000  # tokens, for a trace that records neither the preamble nor its size
_USUALLY_SHARED = 0.5  # of the preamble

type Billed = Sequence[tuple[Scene, Usage | None]]


def size_preambles(scenes: Sequence[Scene], trace: Trace, scale: float, dialect: Dialect) -> None:
    """Give each scene a system prompt and tools of the billed size, and say how much of them is shared."""
    factor = 1.0  # for recorded ones; it stays where they change in the middle of a history
    usages = [call.usage for call in trace.calls]
    is_shared = trace.format == claude_code.NAME or bool(usages[0] and usages[0].read)
    billed = zip(scenes, usages, strict=True)
    for (tools, recorded), group in groupby(billed, lambda each: (each[0].tools, each[0].system)):
        calls = list(group)
        size, system = _billed_size(calls, scale), recorded
        if size and recorded:
            factor = min(max(size / max(tokens_of((*tools, *recorded)), 1), STRETCH[0]), STRETCH[1])
        for block in (*tools, *recorded):
            block.tokens = round(block.tokens * factor)
        if not recorded:
            unrecorded = 0 if trace.whole_requests else trace.preamble_tokens or _USUAL_SIZE
            size = size or unrecorded + tokens_of(tools)
            partial_read = _least_partial_read(calls, size, scale)
            is_shared = is_shared or bool(partial_read)
            start = max((partial_read or round(size * _USUALLY_SHARED)) - tokens_of(tools), 1)
            system = filler(dialect, start), filler(dialect, max(size - tokens_of(tools) - start, 1))
        for scene, _ in calls:
            scene.system = system
            scene.shared = max(len(system) - 1, 1) if is_shared else 0  # up to the first marker


def mark_preambles(scenes: Sequence[Scene], dialect: Dialect, *, for_an_hour: bool) -> None:
    """Put the client's markers on the last two system blocks, with the lifetime of each call unless `for_an_hour`."""
    for (system, ttl), group in groupby(scenes, lambda scene: (scene.system, scene.ttl)):
        if not ttl:
            continue
        marked = (*system[:-2], *[dialect.marked(block, ONE_HOUR if for_an_hour else ttl) for block in system[-2:]])
        for scene in list(group):
            scene.system = marked


def filler(dialect: Dialect, tokens: int) -> Block:
    """Text that stands for what a trace left out."""
    return dataclasses.replace(dialect.text(UNRECORDED), tokens=tokens)


def _billed_size(calls: Billed, scale: float) -> int:
    """0 if unknown. A trace may begin in the middle of a history, so the smallest of its fresh starts tells."""
    sizes = [
        max(round(usage.context / scale) - sum([tokens_of(message.blocks) for message in scene.added]), 1)
        for scene, usage in calls
        if usage and not scene.keep
    ]
    return min(sizes) if sizes else _size_at_first_usage(calls, scale)


def _size_at_first_usage(calls: Billed, scale: float) -> int:
    """For a fork, whose copied calls have no usage. 0 if no call has any, or if these don't open a history."""
    totals = [0]  # of the history's messages, running
    for scene, usage in calls:
        if scene.keep >= len(totals):
            break
        del totals[scene.keep + 1 :]
        for message in scene.added:
            totals.append(totals[-1] + tokens_of(message.blocks))
        if usage:
            return max(round(usage.context / scale) - totals[-1], 1)
        totals.append(totals[-1] + tokens_of(scene.reply.blocks))
    return 0


def _least_partial_read(calls: Billed, size: int, scale: float) -> int:
    """What a call read that found only the start of the preamble. 0 if there was no such call."""
    reads = [round(usage.read / scale) for _, usage in calls if usage]
    return min([read for read in reads if 0 < read < size], default=0)
