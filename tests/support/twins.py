"""The same work done twice, through the service and directly, to hold what we tell the user against what is true."""

from contextlib import closing
from dataclasses import dataclass, replace

from pager.core.totals import Totals
from pager.doctor.standin import CacheRules
from pager.home.config import Config
from tests.support.messages import TOOLS, Messages, text
from tests.support.paging import Agent, Proxy, Trip, listing
from tests.support.tools import servers, tool

# A preamble in Claude Code's proportions: most of it is the same for all users.
_TOOLS = [*TOOLS, tool("ToolSearch"), tool("Artifact", "Publishes a page. " * 1500)]
_SYSTEM = [text("You write code. " * 150), text("This project's own rules. " * 600)]


def claude_code(lifetime="1h", tools=(), **rules):
    """Its wire, to an upstream with these rules where other users keep its shared prefix warm."""
    wire = Messages([*_TOOLS, *tools])
    wire.system, wire.lifetime, wire.shares = _SYSTEM, lifetime, True
    wire.api.rules = replace(CacheRules(), **rules)
    for model in wire.models:
        wire.api.share(wire.request(model, wire.prompt("Hello.")))
    return wire


class _Direct(Proxy):
    """No proxy at all."""

    def send(self, body, headers, reply=None):
        self.now += 5
        self.trips.append(Trip(self.wire, body, body, self.wire.answer(body, self.now, reply), None, False))
        return self.trips[-1]

    def close(self):
        pass

    def start(self):
        self.service = None


@dataclass
class Twins:
    paged: list[Trip]
    direct: list[Trip]

    @property
    def bill(self):
        """The true one, as a share of the direct one."""
        return sum(trip.response.cost for trip in self.paged) / sum(trip.response.cost for trip in self.direct)

    @property
    def told(self):
        """The same, by our own figures."""
        return 1 - Totals.sum([Totals.of(trip.event) for trip in self.paged]).figures().saved

    @property
    def warnings(self):
        """Those that stand at the end."""
        return " ".join(self.paged[-1].event.warnings)


def twins(home, work, make_wire=claude_code, policy=None, **config):
    """`work` is given an agent. Through the service it has `is_paged`."""
    trips = []
    for kind in (Proxy, _Direct):
        with closing(kind(home, make_wire(), policy, Config.of(config))) as proxy:
            agent = Agent(proxy)
            agent.is_paged = kind is Proxy
            work(agent)
            trips.append(proxy.trips)
    return Twins(*trips)


def with_servers(lifetime="5m", **rules):
    """A client that has many MCP tools and no search of its own, so that we defer them."""
    wire = claude_code(lifetime, servers("tracker", "billing", "garden", "library"), **rules)
    wire.tools, wire.shares = [each for each in wire.tools if each["name"] != "ToolSearch"], False
    return wire


def reading(agent, turns=6, files=4, pause=0, lines=200):
    """Turns in which new files are read, each followed by a pause."""
    for _ in range(turns):
        names = [f"file{len(agent.history)}_{number}" for number in range(files)]
        agent.turn(*[agent.wire.read(f"/src/{name}.py", listing(name, lines)) for name in names])
        agent.proxy.now += pause
