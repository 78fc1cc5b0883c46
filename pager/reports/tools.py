"""What each server's tools cost. The fields are the keys of `ctxpager tools --json`, defined in docs/tools.md."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from pager.core.cache import Usage
from pager.core.events import Event
from pager.core.models import Model, Models
from pager.core.tool_names import split_name
from pager.engine.state.tool_usage import ToolUsage

FORMAT = 1
MONTH = 30  # days
_DAY = 24 * 3600


class Server(msgspec.Struct):
    name: str  # empty for the agent's own tools
    tools: int = 0
    tokens: int = 0
    used: int = 0
    share_used: float = 0.0
    monthly_dollars: float = 0.0  # as they were sent
    monthly_dollars_if_loaded: float = 0.0


class Report(msgspec.Struct):
    format: int
    conversations: int
    days: float  # from which the month was extrapolated
    unpriced_calls: int
    servers: list[Server]


class Rents(NamedTuple):
    by_conversation: defaultdict[str, float]  # dollars a month for one token at the start of the prompt
    days: float
    unpriced_calls: int


def report(uses: Iterable[ToolUsage], events: Iterable[Event], scales: Mapping[str, float], models: Models) -> Report:
    """`scales` gives each conversation's reported tokens for an estimated one."""
    rents, days, unpriced = monthly_rents(events, models)
    uses = sorted(uses, key=lambda use: use.started)
    servers: dict[str, Server] = {}
    tokens, called = Counter[str](), set[str]()
    for use in uses:
        scale = scales.get(use.conversation, 1)
        called |= use.called
        for name, size in use.offered.items():
            owner, tokens[name] = split_name(name)[0], round(size.whole * scale)
            server = servers.setdefault(owner, Server(owner))
            server.monthly_dollars += size.sent * scale * rents[use.conversation]
            server.monthly_dollars_if_loaded += size.whole * scale * rents[use.conversation]
    for name, whole in tokens.items():
        server = servers[split_name(name)[0]]
        server.tools += 1
        server.tokens += whole
        if name in called:
            server.used += 1
        server.share_used = server.used / server.tools
    ranked = sorted(servers.values(), key=lambda server: (-server.monthly_dollars_if_loaded, -server.tokens))
    return Report(FORMAT, len(uses), days, unpriced, ranked)


def monthly_rents(events: Iterable[Event], models: Models) -> Rents:
    billed = [(event, event.usage) for event in events if event.usage]
    end = max([event.time for event, _ in billed], default=0)
    days = min(max((end - min([event.time for event, _ in billed], default=0)) / _DAY, 1), MONTH)
    rents, unpriced = defaultdict[str, float](float), 0
    for event, usage in billed:
        if event.time >= end - MONTH * _DAY:
            model = models[event.model]
            if model.assumed:
                unpriced += 1
            else:
                rents[event.conversation] += _price_at_start(usage, model) * MONTH / days
    return Rents(rents, days, unpriced)


def _price_at_start(usage: Usage, model: Model) -> float:
    """Of a token at the start of the prompt, where the tools are."""
    prices = model.prices_at(usage.context)
    paid = [(usage.read, prices.read), (usage.write_1h, prices.write_1h), (usage.write_5m, prices.write_5m)]
    return next((price for count, price in paid if count), prices.input) / 1e6
