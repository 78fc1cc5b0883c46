"""What each idea in the default policy is worth: `balanced`, and then with one thing taken away or added.

python benchmarks/ideas.py FOLDER [MODEL]
"""

import sys

from pager.config import Config
from pager.models import Models
from replay.corpus import Corpus
from replay.executor import LocalPool
from replay.measures.conversation import Job
from replay.measures.report import replay
from replay.simulation.script import Setting
from traces.find import find

CHANGES = {
    "without choosing the cache's lifetime": ("retime", "none"),
    "without collections in long tool loops": ("loop_gain", 10**9),
    "without waiting for the rent": ("patience", 0),
    "without pins by the chance of a fault": ("need", 0),
    "without the weight on names in constant use": ("habit", 0),
    "without pins after a fault": ("pin_calls", 0),
    "with every call kept, as in `cautious`": ("keep_calls", True),
    "with the hour after a pause, as in `frugal`": ("retime", "all"),
    "with long logs cut, as in `frugal`": ("log_tokens", 550),
}


def main(folder: str, model: str = "claude-opus-5-6") -> None:
    configs = [Config(), *[Config().setting(*change) for change in CHANGES.values()]]
    job = Job(configs, Models(), Setting(model), clairvoyant=False)
    with LocalPool() as pool:
        results = replay(Corpus(find([folder]), pool), job).summary.policies
    print("| | `--set` | bill | context | faults |\n|---|---|--:|--:|--:|")
    labels = ["`balanced` |", *[f"{name} | `{key}={str(value).lower()}`" for name, (key, value) in CHANGES.items()]]
    for label, result in zip(labels, results, strict=True):
        print(f"| {label} | {result.bill:.3f} | {result.context:.2f} | {result.faults.per_call:.1%} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
