"""A whole replay: every conversation measured, and the figures of them all."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from operator import attrgetter
from typing import Self

import msgspec

from pager.core.models import Prices
from replay.corpus import Corpus
from replay.measures.assumptions import AssumedTools, assumed_tools
from replay.measures.cache_check import Pairs, by_kind, lifetime_name
from replay.measures.calibration import Calibration, calibration
from replay.measures.conversation import Conversation, Job, Measured, faults_by_age, faults_by_tool
from replay.measures.figures import Figures, Pick, figures, projects
from replay.measures.items import CallRow, FaultRow

FORMAT = 1
TIMELINES = 12  # so many conversations, the largest, are kept call by call


class Extent(msgspec.Struct):
    """How many calls were played in some way, and how many conversations have such a call."""

    conversations: int
    calls: int


class Lifetime(Extent):
    """The calls that the client cached for one length of time."""

    lifetime: str


class Bounds(msgspec.Struct):
    unpaged: Figures
    clairvoyant: Figures | None
    floor: Figures


class Parameters(msgspec.Struct):
    """What a replay was told, besides each policy's settings. None stands for what the traces recorded."""

    model: str | None
    needs: str
    auto_mode: bool | None
    lifetime: str | None
    client: str | None
    clairvoyant: bool
    prices: dict[str, Prices]  # by the models that were billed

    @classmethod
    def of(cls, job: Job, prices: Mapping[str, Prices]) -> Self:
        setting = job.setting
        return cls(
            setting.model or None,
            setting.reading,
            setting.auto_mode,
            lifetime_name(setting.lifetime) if setting.lifetime else None,
            setting.client,
            job.clairvoyant,
            dict(sorted(prices.items())),
        )


class Summary(msgspec.Struct):
    """What `--json` prints, but for the rows of the conversations. Its first ratios are the first policy's."""

    format: int
    bill: float
    context: float
    fault_rate: float
    best: str  # the name of the policy with the lowest bill, and among equals with the fewest faults
    version: str
    parameters: Parameters
    model: str | None
    lifetime: str | None  # the one supposed
    needs: str
    prices_as_of: str
    calls: int
    auto_mode: Extent
    lifetimes: list[Lifetime]
    assumed_tools: AssumedTools
    unpriced: int  # conversations
    compactions: int
    needs_lost: int
    calibration: Calibration | None
    cache_check: list[Pairs]
    policies: list[Figures]
    bounds: Bounds
    reuse_distances: dict[int, int]
    skipped: list[str]
    warnings: dict[str, int]

    @property
    def best_index(self) -> int:
        """Among `policies`."""
        return [each.name for each in self.policies].index(self.best)


@dataclass(frozen=True)
class Report:
    """The summary, and what the tables and charts need besides."""

    summary: Summary
    conversations: list[Conversation]
    timelines: list[Measured]
    call_rows: list[CallRow] = field(default_factory=list)  # these two only if the job was itemised
    fault_rows: list[FaultRow] = field(default_factory=list)

    @property
    def best(self) -> Figures:
        return self.summary.policies[self.summary.best_index]

    @property
    def ways(self) -> list[tuple[Figures, Pick]]:
        """The policies between their bounds."""
        bounds = self.summary.bounds
        foreseen = [(bounds.clairvoyant, _clairvoyant)] if bounds.clairvoyant else []
        policies = [(each, policy(index)) for index, each in enumerate(self.summary.policies)]
        return [(bounds.unpaged, _unpaged), *policies, *foreseen, (bounds.floor, _floor)]


def replay(corpus: Corpus, job: Job) -> Report:
    conversations: list[Conversation] = []
    timelines: list[Measured] = []
    by_tool, by_age = [Counter[str]() for _ in job.contenders], [Counter[int]() for _ in job.contenders]
    reuse, warnings = Counter[int](), Counter[str]()
    pairs: list[Pairs] = []
    prices: dict[str, Prices] = {}
    call_rows: list[CallRow] = []
    fault_rows: list[FaultRow] = []
    for measured in corpus.map(job):
        conversations.append(measured.conversation)
        timelines = heapq.nlargest(TIMELINES, [*timelines, measured], lambda each: each.conversation.unpaged.context)
        pairs = by_kind([*pairs, *measured.pairs])
        reuse += measured.reuse
        warnings += measured.warnings
        prices |= measured.prices
        call_rows += measured.call_rows
        fault_rows += measured.fault_rows
        for index, run in enumerate(measured.runs):
            by_tool[index] += faults_by_tool(run)
            by_age[index] += faults_by_age(run)
    policies = []
    for index, contender in enumerate(job.contenders):
        made = figures(contender.name, conversations, policy(index))
        made.faults.by_tool = dict(by_tool[index].most_common())
        made.faults.by_age = dict(sorted(by_age[index].items()))
        made.projects, made.settings = projects(conversations, policy(index)), contender.settings()
        policies.append(made)
    parameters = Parameters.of(job, prices)
    summary = Summary(
        FORMAT,
        policies[0].bill,
        policies[0].context,
        policies[0].fault_rate,
        best=min(policies, key=lambda each: (each.bill, each.fault_rate)).name,
        version=version("ctxpager"),
        parameters=parameters,
        model=parameters.model,
        lifetime=parameters.lifetime,
        needs=parameters.needs,
        prices_as_of=job.models.as_of.isoformat(),
        calls=sum([each.calls for each in conversations]),
        auto_mode=_auto_mode(conversations),
        lifetimes=_lifetimes(conversations),
        assumed_tools=assumed_tools([each.assumed_tools for each in conversations]),
        unpriced=len([each for each in conversations if not each.priced]),
        compactions=sum([each.compactions for each in conversations]),
        needs_lost=sum([each.needs_lost for each in conversations]),
        calibration=calibration(conversations),
        cache_check=pairs,
        policies=policies,
        bounds=Bounds(
            figures("no paging", conversations, _unpaged),
            figures("clairvoyant", conversations, _clairvoyant) if job.clairvoyant else None,
            figures("floor", conversations, _floor),
        ),
        reuse_distances=dict(sorted(reuse.items())),
        skipped=corpus.skipped,
        warnings=dict(warnings) | dict(corpus.warnings.most_common()),
    )
    return Report(summary, conversations, timelines, call_rows, fault_rows)


def policy(index: int) -> Pick:
    return lambda conversation: conversation.policies[index]


def _auto_mode(conversations: Sequence[Conversation]) -> Extent:
    counts = [each.auto_mode_calls for each in conversations if each.auto_mode_calls]
    return Extent(len(counts), sum(counts))


def _lifetimes(conversations: Sequence[Conversation]) -> list[Lifetime]:
    """The commonest first."""
    counts = defaultdict(list)
    for each in conversations:
        for ttl, calls in each.lifetimes.items():
            counts[lifetime_name(ttl)].append(calls)
    lifetimes = [Lifetime(len(calls), sum(calls), name) for name, calls in counts.items()]
    return sorted(lifetimes, key=lambda each: -each.calls)


_unpaged: Pick = attrgetter("unpaged")
_clairvoyant: Pick = attrgetter("clairvoyant")
_floor: Pick = attrgetter("floor")
