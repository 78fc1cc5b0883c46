"""Playing the conversation, and measuring it where the bill is made: at the API."""

from dataclasses import dataclass

from pager.core.cache import Usage
from pager.doctor.standin import StandIn
from pager.doctor.standin.client import Client
from replay.demo.model import Fault, ScriptedModel
from replay.demo.proxy import start_proxy
from traces.trace import Trace


@dataclass(frozen=True, slots=True)
class Run:
    contexts: list[int]  # for each call of the trace, the size of the request that got its reply
    usages: list[Usage]  # of every request, recalls included
    cost: float
    faults: list[Fault]
    blind_edits: int


def compare(trace: Trace) -> tuple[Run, Run]:
    """The run without paging, and the run with it. Each has an API, and so a cache, of its own."""
    with StandIn() as direct, StandIn() as upstream, start_proxy(upstream.url) as proxy:
        without = play(trace, direct, direct.url)  # meanwhile the proxy starts
        return without, play(trace, upstream, proxy.wait_for_url())


def play(trace: Trace, api: StandIn, url: str) -> Run:
    """Send `trace` to `url`, which leads to `api`."""
    api.model = model = ScriptedModel()
    first = trace.calls[0]
    assert first.preamble
    contexts: list[int] = []
    usages: list[Usage] = []
    cost = 0.0
    with Client(url, first.model, first.preamble, trace.session) as client:
        for call in trace.calls:
            model.cue(call.reply)
            client.say(call.added, call.time)
            usages += [request.usage for request in api.calls if request.usage]
            cost += sum(request.cost for request in api.calls)
            contexts.append(usages[-1].context)
            api.received.clear()
    return Run(contexts, usages, cost, model.faults, model.blind_edits)
