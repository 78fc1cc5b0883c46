"""What is kept of each conversation under each setting, and the figures of any set of them."""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec

from pager.home.config import Config
from replay.measures.conversation import Job
from replay.measures.tally import ratio
from replay.simulation.play import Play
from traces.trace import Trace

type Parameters = dict[str, int | float]


class Score(NamedTuple):
    dollars: float
    faulted_calls: int


class Subject(msgspec.Struct, frozen=True):
    """A conversation, as it was when the tuning began."""

    key: str
    name: str
    project: str
    session: str  # subagents have their parent's
    length: int  # calls in its trace
    calls: int  # those of them that no earlier file has
    priced: bool
    unpaged: float  # dollars
    present: Score  # under the settings that the tuning starts from
    assumed_tools: tuple[str, ...] = ()


class Standing(msgspec.Struct, frozen=True):
    bill: float
    fault_rate: float
    worst_bill: float


type Scores = Mapping[str, Score]
"""By the key of each subject."""


def standing(subjects: Sequence[Subject], scores: Scores) -> Standing:
    billed = [each for each in subjects if each.priced] or subjects  # as in replay
    bills = [(scores[each.key].dollars, each.unpaged) for each in billed]
    return Standing(
        ratio(sum([paged for paged, _ in bills]), sum([unpaged for _, unpaged in bills]), of_nothing=1),
        sum([scores[each.key].faulted_calls for each in subjects]) / sum([each.calls for each in subjects]),
        max([ratio(*pair, of_nothing=1) for pair in bills]),
    )


def configured(config: Config, parameters: Parameters) -> Config:
    return Config.of(msgspec.to_builtins(config) | {"parameters": config.parameters | parameters})


@dataclass(frozen=True)
class Survey:
    """Work for a corpus: what there is to tune on. Given `lengths`, it sees only so much of those conversations."""

    job: Job
    lengths: Mapping[str, int] | None = None

    def __call__(self, trace: Trace, repeated: Collection[str]) -> tuple[Subject, Counter[str]] | None:
        if not (seen := trace if self.lengths is None else _as_it_was(trace, repeated, self.lengths)):
            return None
        measured, key = self.job(seen, repeated), _key(trace)
        made, tally = measured.conversation, measured.conversation.policies[0]
        facts = len(seen.calls), made.calls, made.priced, made.unpaged.dollars
        present = Score(tally.dollars, tally.faulted_calls)
        subject = Subject(key, made.name, made.project, trace.session or key, *facts, present, made.assumed_tools)
        return subject, measured.warnings


@dataclass(frozen=True)
class Scoring:
    """Work for a corpus: several settings at once, since reading a trace costs about as much as playing it."""

    job: Job
    lengths: Mapping[str, int]

    def __call__(self, trace: Trace, repeated: Collection[str]) -> tuple[str, list[Score]] | None:
        if not (seen := _as_it_was(trace, repeated, self.lengths)):
            return None
        script = self.job.script(seen, repeated)
        runs = (Play(script, each.make_policy(), each.config.options()).run() for each in self.job.contenders)
        return _key(trace), [Score(run.bill.total, run.faulted_calls) for run in runs]


def _as_it_was(trace: Trace, repeated: Collection[str], lengths: Mapping[str, int]) -> Trace | None:
    """The user's agent may still be adding to a transcript, and every trial must be judged on the same calls."""
    calls = trace.calls[: lengths.get(_key(trace), 0)]
    return replace(trace, calls=calls) if any(call.id not in repeated for call in calls) else None


def _key(trace: Trace) -> str:
    first = trace.calls[0]
    facts = trace.name, trace.project, trace.session, trace.agent, first.id, first.time, first.added
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]
