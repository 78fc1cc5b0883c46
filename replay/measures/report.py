"""A whole replay: every conversation measured, and the figures of them all."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

import msgspec

from replay.corpus import Corpus
from replay.measures.assumptions import AssumedTools, assumed_tools
from replay.measures.cache_check import Pairs, by_kind, lifetime_name
from replay.measures.calibration import Calibration, calibration
from replay.measures.conversation import Conversation, Job, Measured, faults_by_age, faults_by_tool
from replay.measures.figures import Figures, Pick, figures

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


class Summary(msgspec.Struct):
    """What `--json` prints, but for the rows of the conversations. Its first ratios are the first policy's."""

    format: int
    bill: float
    context: float
    fault_rate: float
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


@dataclass(frozen=True)
class Report:
    summary: Summary
    conversations: list[Conversation]
    timelines: list[Measured]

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
    by_tool, by_age = [Counter[str]() for _ in job.configs], [Counter[int]() for _ in job.configs]
    reuse, warnings = Counter[int](), Counter[str]()
    pairs: list[Pairs] = []
    for measured in corpus.map(job):
        conversations.append(measured.conversation)
        timelines = heapq.nlargest(TIMELINES, [*timelines, measured], lambda each: each.conversation.unpaged.context)
        pairs = by_kind([*pairs, *measured.pairs])
        reuse += measured.reuse
        warnings += measured.warnings
        for index, run in enumerate(measured.runs):
            by_tool[index] += faults_by_tool(run)
            by_age[index] += faults_by_age(run)
    policies = [figures(config.name, conversations, policy(index)) for index, config in enumerate(job.configs)]
    for each, tools, ages in zip(policies, by_tool, by_age, strict=True):
        each.faults.by_tool, each.faults.by_age = dict(tools.most_common()), dict(sorted(ages.items()))
    summary = Summary(
        FORMAT,
        policies[0].bill,
        policies[0].context,
        policies[0].fault_rate,
        model=job.setting.model or None,
        lifetime=lifetime_name(job.setting.lifetime) if job.setting.lifetime else None,
        needs=job.setting.reading,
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
    return Report(summary, conversations, timelines)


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
