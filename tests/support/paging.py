"""An agent that talks through the service, on a real store, to a stand-in for its API. No socket is involved."""

import copy
import itertools
import random
import shutil
from dataclasses import dataclass
from functools import cached_property

from pager.core.events import Event
from pager.home.config import Config
from pager.service.service import CLOCK_HEADER, Service
from policies import Decision
from tests.support.wire import Response


def folding(**table):
    """A config under which whole exchanges leave, however small, and nothing else is edited unless `table` says so."""
    paging = {} if "preset" in table else {"fold": "all", "retime": "none", "defer": "mcp"}
    return Config.of(table | {"paging": paging | table.get("paging", {})})


class Told:
    """A policy that folds what the test tells it to: a share of the pages on offer, picked at random."""

    def __init__(self):
        self.share, self.major = 0, False

    def decide(self, moment):
        dice = random.Random(moment.call)
        pages = [page for page in moment.pages if dice.random() < self.share]
        return Decision(fold=pages, major=self.major and bool(pages), reason="told")


@dataclass
class Trip:
    """One request, as the client sent it and as the upstream got it."""

    wire: object
    body: bytes
    forwarded: bytes
    response: Response
    event: Event
    retry: bool

    @cached_property
    def history(self):
        return self.wire.see(self.body)

    @cached_property
    def view(self):
        return self.wire.see(self.forwarded)

    @property
    def out(self):
        """The ids of the calls whose results don't reach the upstream, errors aside."""
        shown = self.view.results
        sent = [result for result in self.history.of("result") if not result.error]
        return {result.call for result in sent if shown.get(result.call) != result}


class Proxy:
    def __init__(self, home, wire, policy, config=None, store_url=""):
        self.home, self.wire, self.policy, self.config = home, wire, policy, config or folding()
        self.store_url, self.user = store_url, ""
        self.now = 1.8e9
        self.upstream = "https://api.test"
        self.trips = []
        self.numbers = itertools.count(1)
        self.on_leaving = lambda: None
        self.start()

    def restart(self, home=None):
        self.close()
        self.home = home or self.home
        self.start()

    def close(self):
        self.service.close()

    def send(self, body, headers, reply=None):
        """Without a reply to give, the upstream counts tokens."""
        self.now += 5
        path = self.wire.count_path if reply is None else self.wire.path
        transit = self.service.begin(path, headers | {CLOCK_HEADER: str(self.now)}, body, self.upstream, user=self.user)
        forwarded = body if transit.body is None else transit.body
        self.on_leaving()
        if transit.refusal:
            forwarded, response = None, Response(503, transit.refusal.encode())
        else:
            response = self.wire.count(forwarded) if reply is None else self.wire.answer(forwarded, self.now, reply)
        transit.respond(response.status, {})
        transit.feed(response.body)
        retry = transit.finish()
        self.trips.append(Trip(self.wire, body, forwarded, response, transit.event, retry))
        return self.trips[-1]

    def start(self):
        self.service = self.new_service()

    def new_service(self):
        options = {"replay_clock": True, "policy": self.policy, "store_url": self.store_url}
        return Service(self.home, lambda event: None, self.config, **options)

    def copy_store(self, source, target):
        return shutil.copytree(source, target)

    def another(self, home):
        return Proxy(home, self.wire, self.policy)


class Agent:
    """It keeps its history whole, and insists that each request is accepted."""

    def __init__(self, proxy, session="session", name=""):
        self.proxy, self.wire = proxy, proxy.wire
        self.session, self.name = session, name
        self.model, self.guarded = self.wire.models[0], False
        self.settings = {}
        self.history = []
        self.last = None

    def fork(self, session=None):
        fork = copy.copy(self)
        fork.session = session or f"fork {next(self.proxy.numbers)}"
        return fork

    def say(self, words):
        self.history = self.history + self.wire.prompt(words)

    def new_id(self):
        return f"call_{next(self.proxy.numbers)}"

    def send(self, reply=None, history=None, side=False):
        """One request, which leaves the history as it is."""
        settings = self.settings | (self.wire.aside if side else {})
        body = self.wire.body(self.model, history or self.history, self.guarded, **settings)
        return self.proxy.send(body, self.wire.headers(self.session, self.name, side), reply)

    def use(self, *uses, think=True, said=""):
        """The model makes these calls and the client answers them. With none, the turn ends. Returns their ids."""
        calls = {self.new_id(): use for use in uses}
        number = next(self.proxy.numbers)
        words = f"Step {number}." if uses else f"Answer {number}."
        self.last = self.send(self.wire.reply(f"Hmm/é {number}" * think, words, calls))
        assert self.last.response.status == 200, self.last.response.body
        self.history = [*self.history, *self.last.response.added, *(self.wire.results(calls, said) if uses else [])]
        return list(calls)

    def turn(self, *uses, prompt="Go on."):
        """A whole turn, of one exchange for each use. Returns their ids."""
        self.say(prompt)
        calls = [call for use in uses for call in self.use(use)]
        self.use()
        return calls

    def collect(self, major=False):
        """Make one more exchange, and then a request at which all that may leave does. Returns that request."""
        self.turn(self.wire.run("true", "ok"))
        self.proxy.policy.share, self.proxy.policy.major = 1, major
        self.turn()
        self.proxy.policy.share = 0
        return self.last

    def shown(self, use):
        """The result that the model gets for this use, in a turn of its own."""
        [call] = self.turn(use)
        return self.last.view.results[call]

    def handle(self, word):
        """Of the page whose ledger line holds `word`, in the last view."""
        return next(line for line in self.last.view.ledger.split("\n") if word in line).split()[0]

    def recall(self, **arguments):
        return self.shown(self.wire.recall(**arguments)).text


def listing(name, lines=30):
    """A file's text. Every line shows that it is tool output, and whose."""
    return "\n".join(f"{line}\tOUTPUT {name} línea/{line}" for line in range(1, lines + 1))
