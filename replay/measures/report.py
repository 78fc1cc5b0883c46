"""A whole replay: every conversation measured, and the figures of them all."""

import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

import msgspec

from replay.corpus import Corpus
from replay.measures.conversation import Conversation, Job, Measured, faults_by_age, faults_by_tool
from replay.measures.figures import Figures, Pick, figures

FORMAT = 1
TIMELINES = 12  # so many conversations, the largest, are kept call by call


class Calibration(msgspec.Struct):
    """In dollars, over the conversations that recorded all their usage."""

    conversations: int
    recorded: float
    simulated: float
    uncounted_output: float  # in neither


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
    needs: str
    prices_as_of: str
    calls: int
    unpriced: int  # conversations
    compactions: int
    needs_lost: int
    calibration: Calibration | None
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
    for measured in corpus.map(job):
        conversations.append(measured.conversation)
        timelines = heapq.nlargest(TIMELINES, [*timelines, measured], lambda each: each.conversation.unpaged.context)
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
        needs=job.setting.reading,
        prices_as_of=job.models.as_of.isoformat(),
        calls=sum([each.calls for each in conversations]),
        unpriced=sum([not each.priced for each in conversations]),
        compactions=sum([each.compactions for each in conversations]),
        needs_lost=sum([each.needs_lost for each in conversations]),
        calibration=_calibration(conversations),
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


def _calibration(conversations: Sequence[Conversation]) -> Calibration | None:
    whole = [each for each in conversations if each.priced and each.recorded]
    if not whole:
        return None
    recorded, simulated = sum([each.recorded or 0 for each in whole]), sum([each.unpaged.dollars for each in whole])
    return Calibration(len(whole), recorded, simulated, sum([each.uncounted for each in whole]))


_unpaged: Pick = attrgetter("unpaged")
_clairvoyant: Pick = attrgetter("clairvoyant")
_floor: Pick = attrgetter("floor")
