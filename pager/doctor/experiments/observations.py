"""Testing the assumptions, and entering what was observed in the engine's record of the upstream."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from pager.doctor.experiments.assumptions import LOOKS_BACK, Assumption
from pager.doctor.experiments.bench import Bench, Untested
from pager.doctor.experiments.caching import TRIES
from pager.engine.state.upstreams import Quirk, Sign, Upstream


class Observation(NamedTuple):
    """What became of one assumption."""

    assumption: Assumption
    observed: bool | int | None  # None if it was not tested
    untested: str = ""  # and why

    @property
    def holds(self) -> bool:
        return self.observed == self.assumption.expected

    @property
    def differs(self) -> bool:
        return self.observed is not None and not self.holds


def observe(bench: Bench, assumptions: Iterable[Assumption], *, may_wait: bool) -> Iterator[Observation]:
    """Run the test of each assumption that has one."""
    seen: dict[str, Observation] = {}
    for assumption in assumptions:
        if assumption.test:
            needed = [seen[name] for name in assumption.needs]
            seen[assumption.name] = _observation(bench, assumption, needed, may_wait=may_wait)
            yield seen[assumption.name]


def _observation(bench: Bench, assumption: Assumption, needed: Sequence[Observation], *, may_wait: bool) -> Observation:
    assert assumption.test
    if lacking := next((each for each in needed if not each.holds), None):
        return Observation(assumption, None, lacking.untested or f"{lacking.assumption.name} is not as expected")
    if assumption.waits and not may_wait:
        return Observation(assumption, None, "it takes a wait of 7 minutes (give --wait)")
    try:
        results = [assumption.test(bench)]
        if results[0] != assumption.expected:
            results += [assumption.test(bench) for _ in range(TRIES - 1)]
    except Untested as reason:
        return Observation(assumption, None, str(reason))
    if len(set(results)) > 1:
        return Observation(assumption, None, "two tries gave different results (try again)")
    return Observation(assumption, results[0])


def observed_in_use(assumption: Assumption, learnt: Upstream, presumed: Collection[str]) -> bool | int | None:
    """What the engine found of an assumption, in a conversation that began with nothing known but what is presumed."""
    if not assumption.shows_in_use:
        return None
    if assumption.otherwise in learnt.refuted:
        return assumption.expected
    if assumption.otherwise in learnt.proved and assumption.otherwise not in presumed:
        return not assumption.expected
    return None


def entered(upstream: Upstream, observations: Sequence[Observation], now: float) -> Upstream:
    """The record of an upstream with these observations in it. What was not tested stays as it was."""
    by_quirk: dict[Quirk, list[Observation]] = {}
    for observation in observations:
        if quirk := observation.assumption.otherwise:
            by_quirk.setdefault(quirk, []).append(observation)
        if observation.assumption.name == LOOKS_BACK and observation.observed is not None:
            upstream = replace(upstream, lookback=(observation.observed, now))
    refuted = {quirk: Sign.AGAINST for quirk, found in by_quirk.items() if all(each.holds for each in found)}
    proved = {quirk: Sign.PROOF for quirk, found in by_quirk.items() if any(each.differs for each in found)}
    return upstream.after(refuted | proved, now)
