"""What the recorded usage shows of the cache that the cache model can't know. Every run is fitted to it.

- The *shared prefix* is the client's tools with the start of its system prompt, which other users keep warm. It is
  taken to be warm at each call, unless that call read nothing at all.
- A miss that neither a pause nor a change of lifetime explains happens in every run.
- So does a hit after the lifetime had run out, unless another lifetime is supposed.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

from replay.simulation.scene import Scene, tokens_of
from traces.trace import Call

_MISS = 0.8  # a read below this share of what was cached is a miss


def follow_cache(scenes: Sequence[Scene], calls: Sequence[Call], scale: float) -> None:
    """Set each scene's `warm`, `missed` and `lag`. The preambles must have their sizes."""
    for scene, call in zip(scenes, calls, strict=True):
        read_nothing = call.usage is not None and not call.usage.read
        scene.warm = 0 if read_nothing else scene.shared
    if _began_warm(scenes[0], calls[0], scale):
        scenes[0].warm = len(scenes[0].system)
    for (last, before), (scene, call) in pairwise(zip(scenes, calls, strict=True)):
        scene.lag = last.lag
        if before.inherited and not call.inherited and call.usage:
            # The copy's times and usage don't tell what the parent had left in the cache.
            new = sum([tokens_of(message.blocks) for message in scene.added])
            scene.missed = call.usage.read < _MISS * (call.usage.context - scale * new)
            continue
        if not before.usage or not call.usage:
            continue
        if not scene.keep:
            cached = scale * tokens_of((*scene.tools, *scene.system))
        elif scene.follows(last):
            cached = before.usage.context
        else:
            continue
        hit = call.usage.read >= _MISS * cached
        overdue = scene.time - last.time - last.recorded_ttl
        lengthened = scene.recorded_ttl > last.recorded_ttl
        scene.missed = not hit and overdue < 0 and not lengthened
        if hit and overdue > 0 and scene.keep and last.ttl == last.recorded_ttl:
            scene.lag += math.ceil(overdue)


def _began_warm(scene: Scene, call: Call, scale: float) -> bool:
    """Whether an earlier conversation of this user had left the whole preamble in the cache."""
    if not call.usage or scene.ttl < scene.recorded_ttl:  # it may have been too long ago for the shorter lifetime
        return False
    return round(call.usage.read / scale) >= tokens_of((*scene.tools, *scene.system))
