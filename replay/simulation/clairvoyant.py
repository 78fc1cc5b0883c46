"""The default policy with a knowledge of the future: what perfect prediction would be worth."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from pager.engine.passes.ask_policy import Offer
from pager.engine.planning.options import Options
from policies import Decision, Moment, Page
from policies.priced import Priced
from replay.simulation.play import Play
from replay.simulation.runs import Run
from replay.simulation.script import Script

_FORESIGHT = 15  # calls; a need further off is cheaper to serve by a recall


@dataclass(frozen=True)
class _Informed(Priced):
    is_needed: Callable[[Page], bool] = field(kw_only=True)

    def chance(self, page: Page, moment: Moment) -> float:
        return float(self.is_needed(page))


class Clairvoyant:
    """It knows which pages the coming replies need, and how many calls are left to repay a collection."""

    def __init__(self, script: Script, options: Options) -> None:
        self._play = Play(script, self, options)
        self._ends = [index for index, scene in enumerate(script.scenes) if not scene.keep] + [len(script.scenes)]
        self._needed: dict[str, list[int]] = defaultdict(list)
        for index, scene in enumerate(script.scenes):
            for holder in set(scene.needs.values()):
                self._needed[holder].append(index)

    def run(self) -> Run:
        return self._play.run()

    def decide(self, moment: Moment) -> Decision:
        left = self._ends[bisect_left(self._ends, self._play.call + 1)] - self._play.call
        # It needs none of the margins that stand in for knowledge.
        informed = _Informed(keep=1, patience=1, horizon=left, loop_gain=50_000, pin_calls=0, is_needed=self._is_needed)
        return informed.decide(moment)

    def _is_needed(self, page: Page) -> bool:
        assert isinstance(page, Offer)
        calls, now = self._needed[page.call_id], self._play.call
        return bisect_left(calls, now) < bisect_left(calls, now + _FORESIGHT)
