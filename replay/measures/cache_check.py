"""The cache model held against the recorded usage, with nothing fitted.

For each pair of successive calls, did the second *hit*: did it read all that the first had cached? The model answers
from the history, the times, the models and the lifetimes alone. It is told of no recorded miss or hit.
"""

import dataclasses
from collections.abc import Iterable
from itertools import pairwise

import msgspec

from pager.core.cache import FIVE_MINUTES, ONE_HOUR, Usage
from pager.core.models import Model
from replay.simulation.bounds import unpaged_calls
from replay.simulation.script import Script
from traces.trace import Trace

_SIX_MINUTES = 360  # a trace times a call by its reply, so a pause of about five minutes may be on either side


class Pairs(msgspec.Struct, frozen=True, gc=False):
    """The pairs of successive calls of one kind."""

    first: str  # the lifetime of the first call's last marker
    second: str
    apart: str
    pairs: int
    predicted_hits: int
    recorded_hits: int
    agreed: int  # pairs in which both are a hit, or both a miss


def check_cache(trace: Trace, script: Script) -> list[Pairs]:
    """`script` is the trace's, on its own models and lifetimes. A pair whose first call cached nothing is left out."""
    scenes = [dataclasses.replace(scene, lag=0, warm=0, missed=False) for scene in script.scenes]
    predicted = [usage for _, _, usage in unpaged_calls(dataclasses.replace(script, scenes=scenes))]
    calls = zip(scenes, predicted, [call.usage for call in trace.calls], strict=True)
    found = []
    for (last, predicted_before, recorded_before), (scene, prediction, record) in pairwise(calls):
        model = script.models[last.model]
        if not (scene.billed and recorded_before and record and last.ttl and _cached(recorded_before, model)):
            continue
        predicted_hit = _is_hit(predicted_before, prediction, model)
        recorded_hit = _is_hit(recorded_before, record, model)
        kind = lifetime_name(last.ttl), lifetime_name(scene.ttl), _apart(scene.time - last.time, last.ttl)
        found.append(Pairs(*kind, 1, int(predicted_hit), int(recorded_hit), int(predicted_hit == recorded_hit)))
    return by_kind(found)


def by_kind(found: Iterable[Pairs]) -> list[Pairs]:
    """One sum for each kind. Kinds with the same lifetimes stand together, the commonest first."""
    kinds: dict[tuple[str, str, str], list[Pairs]] = {}
    for each in found:
        kinds.setdefault((each.first, each.second, each.apart), []).append(each)
    sums = [
        Pairs(
            *kind,
            pairs=sum([each.pairs for each in members]),
            predicted_hits=sum([each.predicted_hits for each in members]),
            recorded_hits=sum([each.recorded_hits for each in members]),
            agreed=sum([each.agreed for each in members]),
        )
        for kind, members in kinds.items()
    ]
    return sorted(sums, key=lambda each: (each.first != each.second, each.first, each.second, -each.pairs, each.apart))


def lifetime_name(ttl: int) -> str:
    """Such as `5m` or `1h`."""
    if not ttl:
        return "none"
    return f"{ttl // ONE_HOUR}h" if ttl % ONE_HOUR == 0 else f"{ttl / 60:g}m"


def _apart(seconds: float, ttl: int) -> str:
    if seconds <= ttl:
        return f"under {lifetime_name(ttl)}"
    if ttl != FIVE_MINUTES:
        return f"over {lifetime_name(ttl)}"
    return "5m to 6m" if seconds <= _SIX_MINUTES else "over 6m"


def _cached(usage: Usage, model: Model) -> int:
    if model.caching == "marked":
        return usage.read + usage.written
    # An automatic cache may not report its writes, and keeps whole steps of tokens only.
    return max(usage.context - model.cache_minimum, 0)


def _is_hit(before: Usage, usage: Usage, model: Model) -> bool:
    return 0 < _cached(before, model) <= usage.read
