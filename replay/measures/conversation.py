"""Measuring one conversation under every policy and bound. This is the work that an executor is given."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from pager.core.models import Models, Prices
from pager.home.config import DEFAULT_POLICY
from replay.contenders import Contender
from replay.measures.cache_check import Pairs, check_cache
from replay.measures.items import CallRow, FaultRow, call_rows, fault_rows
from replay.measures.tally import Tally
from replay.simulation.bounds import bounds
from replay.simulation.clairvoyant import Clairvoyant
from replay.simulation.counting import Counting, vocabulary_at_hand
from replay.simulation.play import Play
from replay.simulation.runs import Run
from replay.simulation.scene import Scene
from replay.simulation.script import Script, Setting, prepare, prepare_unpaged
from traces.formats.openai import PROVIDER
from traces.trace import Trace

type Kind = Literal["interactive", "single prompt", "subagent"]

UNNAMED = "(unnamed)"
_NO_TOOL = "(search)"
_NO_TOOLS = "requests without tools, which the proxy leaves as they are"


class Conversation(msgspec.Struct, frozen=True, gc=False):
    """All that is kept of each."""

    name: str
    project: str
    kind: Kind
    model: str  # that of most of its calls
    priced: bool  # every model of it is known, so its costs are dollars and not only ratios
    recorded: float | None  # the dollars of its recorded usage, if it has all of that and is played as it was billed
    uncounted: float  # the dollars of output that this usage evidently lacks
    compactions: int
    needs_lost: int
    unpaged: Tally
    floor: Tally
    clairvoyant: Tally | None
    policies: tuple[Tally, ...]
    auto_mode_calls: int = 0
    lifetimes: dict[int, int] = {}  # calls, by the seconds for which the client cached them
    assumed_tools: tuple[str, ...] = ()

    @property
    def calls(self) -> int:
        return self.unpaged.calls


@dataclass(slots=True)
class Measured:
    """All that a job finds out about one conversation."""

    conversation: Conversation
    unpaged: Run
    runs: list[Run]  # one for each policy
    billed: list[int]  # the calls that no earlier file has
    reuse: Counter[int]  # needs, by the `age_class` of the page that held them
    warnings: Counter[str]
    pairs: list[Pairs]
    prices: dict[str, Prices]  # of each known model that it used
    call_rows: list[CallRow] = field(default_factory=list)
    fault_rows: list[FaultRow] = field(default_factory=list)


@dataclass(frozen=True)
class Job:
    """What to do with each conversation."""

    contenders: Sequence[Contender]
    models: Models
    setting: Setting
    clairvoyant: bool = False  # that bound takes as long as a policy
    itemised: bool = False  # with rows for calls and faults, whose memory grows with the traces

    def script(self, trace: Trace, repeated: Collection[str]) -> Script:
        return prepare(trace, self.models, self.setting, repeated, _counting(trace))

    def __call__(self, trace: Trace, repeated: Collection[str] = ()) -> Measured:
        script = self.script(trace, repeated)
        unpaged, floor = bounds(script)
        runs = [Play(script, each.make_policy(), each.config.options()).run(unpaged) for each in self.contenders]
        billed = [scene for scene in script.scenes if scene.billed]
        used = Counter([scene.model or UNNAMED for scene in billed])
        unknown = unknown_models(used, self.models)
        conversation = Conversation(
            trace.name,
            trace.project,
            _kind(trace, script),
            used.most_common(1)[0][0],
            priced=not unknown,
            recorded=self._recorded(trace, script),
            uncounted=sum([s.uncounted * script.models[s.model].prices.output for s in billed]) * script.scale / 1e6,
            compactions=unpaged.compactions,
            needs_lost=script.needs_lost,
            unpaged=Tally.of(unpaged),
            floor=Tally.of(floor),
            clairvoyant=self._foresee(script),
            policies=tuple(map(Tally.of, runs)),
            auto_mode_calls=len([scene for scene in billed if scene.auto_mode]),
            lifetimes=Counter([scene.ttl for scene in billed]),
            assumed_tools=script.assumed_tools,
        )
        warnings = unknown + guessed_prices(billed, self.models) + self._overflows(unpaged)
        warnings += Counter([_NO_TOOLS for scene in billed if not scene.pageable])
        calls = [call for call, scene in enumerate(script.scenes) if scene.billed]
        pairs = self._check(trace, repeated, script)
        prices = {name: self.models[name].prices for name in used if not self.models[name].assumed}
        measured = Measured(conversation, unpaged, runs, calls, _reuse(script), warnings, pairs, prices)
        for each, run in zip(self.contenders, runs, strict=True):
            warnings.update({f"calls at which, under {each.name}, {what}": n for what, n in run.failures.items()})
            if self.itemised:
                measured.call_rows += call_rows(trace, script, each.name, run, unpaged)
                measured.fault_rows += fault_rows(trace, script, each.name, run)
        return measured

    def _check(self, trace: Trace, repeated: Collection[str], script: Script) -> list[Pairs]:
        """The cache model is checked on the trace as it was recorded, whatever is supposed of it."""
        if self.setting.changes_the_bill:
            script = prepare_unpaged(trace, self.models, Setting(), repeated, _counting(trace))
        return check_cache(trace, script)

    def _foresee(self, script: Script) -> Tally | None:
        if not self.clairvoyant:
            return None
        config = self.contenders[0].config.choosing(DEFAULT_POLICY)
        return Tally.of(Clairvoyant(script, config.options()).run())

    def _recorded(self, trace: Trace, script: Script) -> float | None:
        if self.setting.changes_the_bill:
            return None
        dollars = 0.0
        for call, scene in zip(trace.calls, script.scenes, strict=True):
            if not scene.billed:
                continue
            if not call.usage:
                return None
            dollars += script.models[call.model].cost(call.usage) + sum(map(sum, script.pass_costs(scene)))
        return dollars

    def _overflows(self, unpaged: Run) -> Counter[str]:
        window = self.models[self.setting.model].window
        count = len([context for context in unpaged.contexts if context > window]) if self.setting.model else 0
        return +Counter({f"calls that without paging would not fit the window of {self.setting.model}": count})


def unknown_models(calls: Counter[str], models: Models) -> Counter[str]:
    """Warnings, from the number of calls on each model."""
    return Counter({f"calls not priced, on the unknown model {m}": n for m, n in calls.items() if models[m].assumed})


def guessed_prices(scenes: Sequence[Scene], models: Models) -> Counter[str]:
    """Warnings, for what is billed at other prices than its own."""
    warnings = Counter[str]()
    for scene in scenes:
        if models.lacks_fast_prices(scene.model):
            warnings[f"calls in fast mode priced as standard, for want of a fast_factor for {scene.model}"] += 1
        for name, _ in scene.further:
            if name and models[name].assumed and not models[scene.model].assumed:
                warnings[f"passes of the server priced like their call, on the unknown model {name}"] += 1
    return warnings


def age_class(calls: int) -> int:
    """The least age of its class: 1, 2, 4, 8 and so on."""
    return 1 << max(calls.bit_length() - 1, 0)


def faults_by_tool(run: Run) -> Counter[str]:
    return Counter([fault.tool or _NO_TOOL for fault in run.faults if not fault.repeat])


def faults_by_age(run: Run) -> Counter[int]:
    return Counter([age_class(fault.age) for fault in run.faults if fault.tool and not fault.repeat])


def _counting(trace: Trace) -> Counting | None:
    """Only for OpenAI's models is the tokenizer at hand their own."""
    vocabulary = vocabulary_at_hand() if trace.provider == PROVIDER else ""
    return Counting(vocabulary) if vocabulary else None


def _kind(trace: Trace, script: Script) -> Kind:
    if trace.agent:
        return "subagent"
    prompted = any(not scene.added[0].results and not scene.compacted for scene in script.scenes[1:])
    return "interactive" if prompted else "single prompt"


def _reuse(script: Script) -> Counter[int]:
    born: dict[str, int] = {}
    ages = Counter[int]()
    for call, scene in enumerate(script.scenes):
        if scene.billed:
            ages.update([age_class(call - born[holder]) for holder in set(scene.needs.values()) if holder in born])
        for block in scene.reply.tool_calls:
            born[block.call_id] = call
    return ages
