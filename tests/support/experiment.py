"""Seeded sessions for the control group, whose lengths and costs have a heavy tail, as real ones do.

A seed gives the same work whether or not it is paged, unless the model is told to take more calls. So the true effect
of paging can be had by playing it both ways.
"""

import itertools
from collections import defaultdict
from random import Random

from pager.core import traits
from pager.core.events import Event
from pager.core.models import bundled_models
from pager.dialects.known import DIALECTS
from pager.engine.engine import Engine
from pager.engine.state.branch import Branch
from pager.engine.state.volatile import VolatileRecords
from pager.home.config import Config
from pager.reports.control_group import comparison_of
from pager.reports.inventory import Listed
from pager.service.event_fields import tell_outcome, tell_step, tell_usage
from pager.store.summaries import Summary
from tests.support.messages import Messages
from tests.support.paging import Agent, Trip, listing

_MOST_TURNS, _MOST_LINES = 30, 500
_PAUSE, _BETWEEN_SESSIONS = 600, 7200  # seconds
_PATH = "/v1/messages"


class Experiment:
    """The engine before a stand-in, with the default settings but for `holdout`, for a user with an API key.

    To an `Agent` it is a `Proxy`. It has no store, which makes it quicker.
    """

    def __init__(self, holdout):
        config = Config.of({"holdout": holdout})
        self.wire, self.now, self.numbers, self.trips = Messages(), 1.8e9, itertools.count(1), []
        self.wire.lifetime = "5m"
        self._dialect, self._records, self._models = DIALECTS.at(_PATH), VolatileRecords(), bundled_models()
        self._engine = Engine(self._dialect, self._records, config.make_policy(), self._models, config.options())
        self._branch, self._request, self._summaries = Branch(self._dialect), None, defaultdict(Summary)

    def send(self, body, headers, reply):
        self.now += 5
        self._request = self._dialect.decode(body, traits.identify(headers), self._request)
        step = self._engine.step(self._branch, self._request, self.now)
        forwarded = self._dialect.encode(step.request, step.tools, step.messages) if step.edits else body
        response = self.wire.answer(forwarded, self.now, reply)
        event, reported = Event(self.now, _PATH, response.status), self._dialect.reply(response.body)
        tell_step(event, step, in_shadow=False)
        tell_usage(event, reported, self._models)
        tell_outcome(event, step, self._engine.settle(step, response.status, reported), [])
        self._summaries[event.conversation].add(event, self.now)
        self.trips.append(Trip(self.wire, body, forwarded, response, event, False))
        return self.trips[-1]

    def listed(self):
        """Its conversations, as a report reads them from a store."""
        return [Listed(self._records.conversations[name], summary) for name, summary in self._summaries.items()]


def play(proxy, session, seed, more_calls=0.0):
    """One session. If it is paged, its model takes the share `more_calls` more. Returns the stand-in's bill for it."""
    dice, agent = Random(seed), Agent(proxy, session)
    pace, owed = dice.lognormvariate(0.6, 0.3), dice.random()
    proxy.trips.clear()
    proxy.now += _BETWEEN_SESSIONS
    for turn in range(min(1 + int(dice.lognormvariate(0.4, 0.9)), _MOST_TURNS)):
        before = len(proxy.trips)
        agent.say(f"Task {turn} of {session}.")
        _read_files(agent, dice, round(pace * dice.lognormvariate(0, 0.5)))
        if dice.random() < 0.1:
            subagent = Agent(proxy, session, f"helper {turn}")
            subagent.say(f"Look into task {turn} of {session}.")
            _read_files(subagent, dice, 2)
            subagent.use()
        if agent.last and not agent.last.event.untouched:
            owed += more_calls * (len(proxy.trips) - before + 1)
        while owed >= 1:
            agent.use(agent.wire.run("git status", "Nothing to commit."))
            owed -= 1
        agent.use()
        proxy.now += _PAUSE if dice.random() < 0.5 else 0
    return sum(trip.response.cost for trip in proxy.trips)


def run(holdout, seeds, more_calls=0.0):
    """Play a session for each of `seeds`, which are by its name, and return what `status` makes of them."""
    experiment = Experiment(holdout)
    for session, seed in seeds.items():
        play(experiment, session, seed, more_calls)
    return comparison_of(experiment.listed())


def _read_files(agent, dice, files):
    for _ in range(files):
        name, lines = f"file{dice.randrange(10**6)}", min(int(dice.lognormvariate(4.8, 0.8)), _MOST_LINES)
        agent.use(agent.wire.read(f"/src/{name}.py", listing(name, lines)))
