"""The default policy with a knowledge of the future: what perfect prediction would be worth."""

from bisect import bisect_left
from collections import defaultdict

from pager.engine.options import Options
from pager.engine.pages import Entry
from policies import Decision, Moment, Page
from policies.priced import Priced
from replay.simulation.play import Play
from replay.simulation.runs import Run
from replay.simulation.script import Script


class Clairvoyant:
    def __init__(self, script: Script, options: Options) -> None:
        self._play = Play(script, self, options)
        self._priced = Priced()
        self._needed: dict[str, list[int]] = defaultdict(list)
        for index, scene in enumerate(script.scenes):
            for holder in set(scene.needs.values()):
                self._needed[holder].append(index)

    def run(self) -> Run:
        return self._play.run()

    def decide(self, moment: Moment) -> Decision:
        decision = self._priced.decide(moment)
        return Decision([page for page in decision.fold if not self._is_needed(page)], decision.major, decision.reason)

    def _is_needed(self, page: Page) -> bool:
        assert isinstance(page, Entry)
        calls = self._needed[page.call.call_id]
        return bisect_left(calls, self._play.call) < bisect_left(calls, self._play.call + 30)
