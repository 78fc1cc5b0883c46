"""Whether the best trial is better on conversations that played no part in choosing it."""

from collections.abc import Sequence

import msgspec

from replay.measures.assumptions import AssumedTools, assumed_tools
from replay.tuning.scores import Parameters, Standing
from replay.tuning.search import Goal, Player, Space, Trial
from replay.tuning.split import Split

FORMAT = 1
MARGIN = 0.001  # of the bill; a smaller gain is not worth a change


class Side(msgspec.Struct):
    conversations: int
    projects: list[str]
    max_fault_rate: float
    present: Standing
    default: Standing
    best: Standing


class Tried(msgspec.Struct):
    parameters: Parameters
    bill: float  # on the conversations tuned on
    fault_rate: float


class Verdict(msgspec.Struct):
    """What `tune --json` prints."""

    format: int
    policy: str
    better: bool
    written: str | None
    parameters: Parameters
    present: Parameters
    by_project: bool
    tuning: Side
    validation: Side
    trials: list[Tried]
    assumed_tools: AssumedTools


def judge(space: Space, parts: Split, max_fault_rate: float | None, trials: Sequence[Trial], play: Player) -> Verdict:
    """Only one trial is put to the validation. To choose among several there would be to tune on it."""
    tuning, validation = Goal(parts.tuning, max_fault_rate), Goal(parts.validation, max_fault_rate)
    settings = [space.present, space.default, tuning.best(trials).parameters]
    present, default, best = map(Trial, settings, play(settings, [*parts.tuning, *parts.validation]))

    def side(goal: Goal) -> Side:
        projects = sorted({subject.project for subject in goal.subjects} - {""})
        return Side(len(goal.subjects), projects, goal.limit, *map(goal.standing, (present, default, best)))

    def beats(rival: Trial) -> bool:
        excess, bill = validation.rank(rival)
        return excess > 0 or validation.standing(best).bill <= bill - MARGIN

    within = not tuning.rank(best)[0] and not validation.rank(best)[0]
    better = within and beats(present) and (best == default or beats(default))
    standings = map(tuning.standing, trials)
    tried = [Tried(trial.parameters, made.bill, made.fault_rate) for trial, made in zip(trials, standings, strict=True)]
    return Verdict(
        FORMAT,
        space.config.name,
        better,
        None,
        best.parameters,
        space.present,
        parts.by_project,
        side(tuning),
        side(validation),
        tried,
        assumed_tools([subject.assumed_tools for subject in (*parts.tuning, *parts.validation)]),
    )
