"""What each lever is worth: `balanced`, and then with one thing taken away or added.

The conversations are played in auto mode, once as on a subscription and once as with an API key.

python benchmarks/ideas.py FOLDER [MODEL]
"""

import sys

from pager.core.cache import FIVE_MINUTES, ONE_HOUR
from pager.core.models import Models
from pager.home.config import Config
from replay.contenders import Contender
from replay.corpus import Corpus
from replay.executor import LocalPool
from replay.measures.conversation import Job
from replay.measures.report import replay
from replay.simulation.script import Setting
from traces.find import find

CHANGES = {
    "without deferring built-in tools": ("defer", "mcp"),
    "with the agent's own lifetimes": ("retime", "none"),
    "with only the end of the view retimed": ("retime", "last"),
    "without collections in tool loops": ("loop_gain", 10**9),
    "without waiting for the rent": ("patience", 0),
    "without pins by the chance of a fault": ("need", 0),
    "with long logs cut, as in `frugal`": ("log_tokens", 550),
    "with nothing but lifetimes, as in `exact`": ("markers_only", True),
}


def main(folder: str, model: str = "claude-opus-5-6") -> None:
    configs = [Config(), *[Config().setting(*change) for change in CHANGES.values()]]
    contenders = list(map(Contender.of, configs))
    with LocalPool() as pool:
        corpus = Corpus(find([folder]), pool)
        settings = [Setting(model, auto_mode=True, lifetime=lifetime) for lifetime in (ONE_HOUR, FIVE_MINUTES)]
        runs = [replay(corpus, Job(contenders, Models(), each)).summary.policies for each in settings]
    print("| | `--set` | subscription | faults | API key | faults |\n|---|---|--:|--:|--:|--:|")
    labels = ["`balanced` |", *[f"{name} | `{key}={str(value).lower()}`" for name, (key, value) in CHANGES.items()]]
    for label, *results in zip(labels, *runs, strict=True):
        cells = [f"{result.bill:.3f} | {result.faults.per_call:.1%}" for result in results]
        print(f"| {label} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
