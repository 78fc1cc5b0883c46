"""The search. Trials are played only on the goal's conversations, so the sampler can learn nothing of any others.

The first trials are blind: the present settings, the defaults, and random steps from the present ones. They depend on
no score, so searches that hold out different conversations can share them through one journal.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched
from random import Random
from typing import get_type_hints

import optuna
from msgspec.structs import replace
from optuna.distributions import FloatDistribution, IntDistribution

from pager.core.errors import UserError
from pager.home.config import Config
from policies.parameters import search_ranges
from replay.tuning.scores import Parameters, Scores, Standing, Subject, configured, standing

BLIND = 20
_AT_ONCE = 10
_SEED = 0
_STEP = 2  # parameters that a blind trial changes
_PENALTY = 10  # points of the bill for each point of faults over the limit; it leads the sampler back


type Player = Callable[[Sequence[Parameters], Sequence[Subject]], list[Scores]]


@dataclass(frozen=True)
class Trial:
    parameters: Parameters
    scores: Scores


class Space:
    """What can be tuned of a config's policy."""

    def __init__(self, config: Config) -> None:
        self.config, policy = config, config.make_policy()
        if not (ranges := search_ranges(policy)):
            raise UserError(f"The policy {config.policy!r} has no parameters to tune. Choose another with --policy.")
        self.present: Parameters = {name: getattr(policy, name) for name in ranges}
        self.default = self.present
        with suppress(UserError):  # a third party's policy may have no defaults
            others = {name: value for name, value in config.parameters.items() if name not in ranges}
            fresh = replace(config, parameters=others).make_policy()
            self.default = {name: getattr(fresh, name) for name in ranges}
        self.distributions: dict[str, IntDistribution | FloatDistribution] = {}
        types = get_type_hints(type(policy))
        for name, bounds in ranges.items():
            reach = *bounds, self.present[name], self.default[name]
            low, high = min(reach), max(reach)
            log = 0 < 10 * low <= high
            whole = types[name] is int
            self.distributions[name] = (
                IntDistribution(int(low), int(high), log) if whole else FloatDistribution(low, high, log)
            )

    def blind(self, trials: int) -> Iterator[Parameters]:
        """What each trial fixes. The sampler draws the rest."""
        random = Random(_SEED)
        seeds = [self.present] if self.default == self.present else [self.present, self.default]
        yield from seeds
        for _ in range(trials - len(seeds)):
            changed = random.sample(list(self.present), min(_STEP, len(self.present)))
            yield {name: value for name, value in self.present.items() if name not in changed}

    def rounded(self, drawn: Parameters) -> Parameters | None:
        """To three digits, for people to read. None if the policy rejects these values together."""
        parameters = {name: self._rounded(name, drawn[name]) for name in self.present}
        try:
            configured(self.config, parameters)
        except UserError:
            return None
        return parameters

    def _rounded(self, name: str, value: float) -> int | float:
        if value in (self.present[name], self.default[name]):
            return self.present[name] if value == self.present[name] else self.default[name]
        bounds = self.distributions[name]
        return min(max(type(value)(float(f"{value:.3g}")), bounds.low), bounds.high)


@dataclass(frozen=True)
class Goal:
    """The lowest bill on these conversations, within a limit on faults. With none given, it is the present rate."""

    subjects: Sequence[Subject]
    max_fault_rate: float | None = None

    @property
    def limit(self) -> float:
        if self.max_fault_rate is not None:
            return self.max_fault_rate
        return standing(self.subjects, {subject.key: subject.present for subject in self.subjects}).fault_rate

    def standing(self, trial: Trial) -> Standing:
        return standing(self.subjects, trial.scores)

    def rank(self, trial: Trial) -> tuple[float, float]:
        """By how much it is over the limit, and its bill."""
        made = self.standing(trial)
        return max(made.fault_rate - self.limit, 0), made.bill

    def best(self, trials: Sequence[Trial]) -> Trial:
        return min(trials, key=self.rank)


def search(space: Space, goal: Goal, play: Player, trials: int, blind: int = BLIND) -> Iterator[list[Trial]]:
    """The trials so far, after each batch. The first is the present settings."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(n_startup_trials=blind, seed=_SEED))
    for fixed in space.blind(blind):
        study.enqueue_trial(fixed)
    done: list[Trial] = []
    for batch in batched(range(trials), _AT_ONCE):
        asked = [study.ask(dict(space.distributions)) for _ in batch]
        valid = {trial.number: rounded for trial in asked if (rounded := space.rounded(trial.params))}
        for (number, parameters), scores in zip(valid.items(), play(list(valid.values()), goal.subjects), strict=True):
            done.append(Trial(parameters, scores))
            excess, bill = goal.rank(done[-1])
            study.tell(number, bill + _PENALTY * excess)
        for number in set(batch) - valid.keys():
            study.tell(number, state=optuna.trial.TrialState.FAIL)
        yield done
