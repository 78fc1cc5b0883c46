"""Auditing one conversation. This is the work that an executor is given.

Each call is billed by its recorded usage, or by the cache model where it has none. Its reads are shared among the
parts that the last call had sent, and its other input among the new parts and whatever of the old was not read.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from pager.core.cache import Usage
from pager.core.models import Model, Models
from pager.engine.state.forecast import scaled
from replay.audit.breaks import Break, likely_cause, lost_tokens, surcharge
from replay.audit.contents import RESULTS, Contents, Part
from replay.audit.lifetimes import Writes, hour_writes, pause_rewrites
from replay.measures.conversation import UNNAMED, guessed_prices, unknown_models
from replay.simulation.bounds import unpaged_calls
from replay.simulation.counting import Counting
from replay.simulation.scene import Scene
from replay.simulation.script import Setting, prepare_unpaged
from traces.trace import Trace

OUTPUT = Part("output")
PASSES = Part("further passes of the server")


@dataclass(slots=True)
class Account:
    """Of one conversation, or of several that are added up."""

    conversations: int = 0
    unpriced: int = 0
    calls: int = 0
    tokens: dict[Part, float] = field(default_factory=lambda: defaultdict(float))  # over all calls
    dollars: dict[Part, float] = field(default_factory=lambda: defaultdict(float))
    result_tokens: float = 0  # each result once
    times_sent: Counter[int] = field(default_factory=Counter)
    duplicates: int = 0
    called: set[str] = field(default_factory=set)
    breaks: list[Break] = field(default_factory=list)
    hour_writes: Writes = field(default_factory=Writes)
    pause_rewrites: Writes = field(default_factory=Writes)
    assumed_tools: list[tuple[str, ...]] = field(default_factory=list)  # their names, for each conversation
    warnings: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Account") -> None:
        self.conversations += other.conversations
        self.unpriced += other.unpriced
        self.calls += other.calls
        self.result_tokens += other.result_tokens
        self.times_sent += other.times_sent
        self.duplicates += other.duplicates
        self.called |= other.called
        self.breaks += other.breaks
        self.hour_writes += other.hour_writes
        self.pause_rewrites += other.pause_rewrites
        self.assumed_tools += other.assumed_tools
        self.warnings += other.warnings
        for ours, theirs in ((self.tokens, other.tokens), (self.dollars, other.dollars)):
            for part, amount in theirs.items():
                ours[part] += amount


@dataclass(frozen=True)
class Audit:
    models: Models
    model: str = ""  # at whose prices
    counting: Counting = field(default_factory=Counting)

    def __call__(self, trace: Trace, repeated: Collection[str] = ()) -> Account:
        script = prepare_unpaged(trace, self.models, Setting(self.model), repeated, self.counting)
        billed = [scene for scene in script.scenes if scene.billed]
        unknown = unknown_models(Counter([scene.model or UNNAMED for scene in billed]), self.models)
        warnings = unknown + guessed_prices(billed, self.models)
        account, contents = Account(1, bool(unknown), len(billed), warnings=warnings), Contents(script)
        account.called, account.assumed_tools = contents.called, [script.assumed_tools]
        previous: tuple[Scene, Usage] | None = None
        for index, (scene, _, simulated) in enumerate(unpaged_calls(script)):
            model = script.models[scene.model]
            usage = trace.calls[index].usage or replace(scaled(simulated, script.scale), output=scene.output)
            old, new = contents.advance(scene, model)
            if scene.billed:
                scale = usage.context / max(old.total() + new.total(), 1)
                _share(usage.context, old + new, account.tokens)
                account.result_tokens += scale * sum([size for part, size in new.items() if part.name == RESULTS])
                if not unknown:
                    _bill(usage, model, old, new, account.dollars)
                    for costs in script.pass_costs(scene):
                        account.dollars[PASSES] += sum(costs)
                lost = 0
                if previous:
                    last, before = previous
                    expected = before.context if scene.follows(last) else round(old.total() * scale)
                    if lost := lost_tokens(expected, usage, model):
                        reason, pause = trace.calls[index].miss_reason, round(scene.time - last.time)
                        cause = likely_cause(last, scene, before, usage, model, reason)
                        dollars = None if unknown else surcharge(lost, usage, model)
                        account.breaks.append(Break(trace.name, index + 1, cause, pause, lost, dollars, reason or None))
                        account.pause_rewrites += pause_rewrites(account.breaks[-1], model)
                account.hour_writes += hour_writes(usage, lost, model, priced=not unknown)
            previous = scene, usage
        contents.drop_after(0)
        account.times_sent, account.duplicates = contents.times_sent, contents.duplicates
        return account


def _bill(usage: Usage, model: Model, old: Counter[Part], new: Counter[Part], dollars: dict[Part, float]) -> None:
    prices = model.prices_at(usage.context)
    read = usage.read / usage.context * (old.total() + new.total())  # in the script's sizes
    unread = max(1 - read / max(old.total(), 1), 0)
    fresh = {part: old[part] * unread + new[part] for part in old + new}
    _share(prices.cost(Usage(read=usage.read)), old, dollars)
    _share(prices.cost(replace(usage, read=0, output=0)), fresh, dollars)
    dollars[OUTPUT] += prices.cost(Usage(output=usage.output))


def _share(amount: float, weights: Mapping[Part, float], shares: dict[Part, float]) -> None:
    each = amount / (sum(weights.values()) or 1)
    for part, weight in weights.items():
        shares[part] += weight * each
