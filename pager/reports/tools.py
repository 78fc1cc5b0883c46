"""What the tools cost, by server and for each built-in one. docs/tools.md defines the fields, which are JSON keys."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from pager.core.cache import DAY, Usage
from pager.core.events import Event
from pager.core.models import Model, Models
from pager.core.tool_names import split_name
from pager.engine.state.tool_usage import ToolUsage

FORMAT = 1
MONTH = 30  # days


class Server(msgspec.Struct):
    name: str  # empty for the agent's own tools
    tools: int = 0
    tokens: int = 0
    used: int = 0
    share_used: float = 0.0
    monthly_dollars: float = 0.0  # as they were sent
    monthly_dollars_if_loaded: float = 0.0


class BuiltIn(msgspec.Struct):
    """One of the agent's own tools."""

    name: str
    tokens: int = 0
    conversations: int = 0  # that called it
    monthly_dollars: float = 0.0
    monthly_dollars_if_loaded: float = 0.0


class Report(msgspec.Struct):
    format: int
    conversations: int
    days: float  # from which the month was extrapolated
    unpriced_calls: int
    servers: list[Server]
    built_in: list[BuiltIn]


class Rents(NamedTuple):
    by_conversation: defaultdict[str, float]  # dollars a month for one token at the start of the prompt
    days: float
    unpriced_calls: int


def report(uses: Iterable[ToolUsage], events: Iterable[Event], scales: Mapping[str, float], models: Models) -> Report:
    """`scales` gives each conversation's reported tokens for an estimated one."""
    rents, days, unpriced = monthly_rents(events, models)
    uses = sorted(uses, key=lambda use: use.started)
    servers: dict[str, Server] = {}
    built_in: dict[str, BuiltIn] = {}
    tokens, called = Counter[str](), Counter[str]()
    for use in uses:
        scale = scales.get(use.conversation, 1)
        called.update(use.called)
        for name, size in use.offered.items():
            owner, tokens[name] = split_name(name)[0], round(size.whole * scale)
            rows: list[Server | BuiltIn] = [servers.setdefault(owner, Server(owner))]
            if not owner:
                rows.append(built_in.setdefault(name, BuiltIn(name)))
            for row in rows:
                row.monthly_dollars += size.sent * scale * rents[use.conversation]
                row.monthly_dollars_if_loaded += size.whole * scale * rents[use.conversation]
    for tool in built_in.values():
        tool.tokens, tool.conversations = tokens[tool.name], called[tool.name]
    for name, whole in tokens.items():
        server = servers[split_name(name)[0]]
        server.tools += 1
        server.tokens += whole
        if name in called:
            server.used += 1
        server.share_used = server.used / server.tools
    return Report(FORMAT, len(uses), days, unpriced, _dearest_first(servers), _dearest_first(built_in))


def _dearest_first[T: (Server, BuiltIn)](rows: Mapping[str, T]) -> list[T]:
    return sorted(rows.values(), key=lambda row: (-row.monthly_dollars_if_loaded, -row.tokens))


def monthly_rents(events: Iterable[Event], models: Models) -> Rents:
    billed = [(event, event.usage) for event in events if event.usage]
    end = max([event.time for event, _ in billed], default=0)
    days = min(max((end - min([event.time for event, _ in billed], default=0)) / DAY, 1), MONTH)
    rents, unpriced = defaultdict[str, float](float), 0
    for event, usage in billed:
        if event.time >= end - MONTH * DAY:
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
