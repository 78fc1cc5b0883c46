"""Whether the control group's interval covers the true saving, and how often its warning is right. All simulated.

python -m benchmarks.control_group

It takes about three CPU minutes. A population of sessions is played untouched, paged, and paged with a model that takes
30% more calls, which gives the truth. Then each of 100 seeded runs picks sessions from it, and plays them anew through
the engine and the stand-in's cache with `holdout` on. For longer experiments, the sessions' recorded sums are drawn
into groups without being played again.
"""

import time
from collections import defaultdict
from random import Random
from statistics import median

from msgspec.structs import replace

from pager.core.experiment import Draw
from pager.reports.control_group import comparison_of
from pager.reports.inventory import Listed
from tests.support.experiment import Experiment, play, run

POPULATION, RUNS, SESSIONS, MORE_CALLS = 300, 100, 40, 0.3
REDRAWS, LOOK_EVERY = 200, 20


def population(holdout, more_calls=0.0):
    """The stand-in's bill for each session, and its conversations."""
    experiment, conversations = Experiment(holdout), defaultdict(list)
    bills = [play(experiment, str(seed), seed, more_calls) for seed in range(POPULATION)]
    for each in experiment.listed():
        conversations[int(each.conversation.session)].append(each)
    return bills, conversations


def played(number):
    dice = Random(number)
    return run(0.5, {f"run {number}, session {index}": dice.randrange(POPULATION) for index in range(SESSIONS)})


def redrawn(number, holdout, sessions, untouched, paged):
    """The conversations of each session of one experiment."""
    dice, drawn = Random(number), []
    for index in range(sessions):
        draw = Draw.of(f"run {number}, session {index}", holdout)
        own = (untouched if draw.is_control else paged)[dice.randrange(POPULATION)]
        drawn.append([Listed(replace(each.conversation, draw=draw), each.summary) for each in own])
    return drawn


def compared(sessions):
    return comparison_of([each for own in sessions for each in own])


def covering(comparisons, truth):
    intervals = [each.cost_per_turn.interval for each in comparisons if each.enough_data]
    covered = len([low for low, high in intervals if low <= truth <= high])
    width = median([high - low for low, high in intervals])
    return f"covers the truth in {covered} of {len(intervals)} with enough data, and is {100 * width:.0f} points wide"


def warning(comparisons):
    return f"{len([each for each in comparisons if each.calls_per_turn.has_risen])} of {len(comparisons)}"


def main():
    nearly_none = 1e-12  # with no holdout at all, no work would be counted
    bills, untouched = population(1.0)
    paged_bills, paged = population(nearly_none)
    _, slower = population(nearly_none, MORE_CALLS)
    truth, dearest = sum(paged_bills) / sum(bills) - 1, sum(sorted(bills)[-POPULATION // 10 :]) / sum(bills)
    print(f"The true change of the bill is {truth:+.1%}. A tenth of the sessions make {dearest:.0%} of it.", flush=True)

    runs = [played(number) for number in range(RUNS)]
    print(f"Played, {SESSIONS} sessions, holdout 0.5: the interval {covering(runs, truth)}")
    print(f"  false warnings: {warning(runs)}", flush=True)

    for sessions, holdout in ((40, 0.5), (200, 0.1), (200, 0.5), (1000, 0.1)):
        alike = [redrawn(number, holdout, sessions, untouched, paged) for number in range(REDRAWS)]
        more = [compared(redrawn(number, holdout, sessions, untouched, slower)) for number in range(REDRAWS)]
        runs = [compared(each) for each in alike]
        print(f"Redrawn, {sessions} sessions, holdout {holdout}: the interval {covering(runs, truth)}")
        print(f"  false warnings: {warning(runs)}; with {MORE_CALLS:.0%} more calls: {warning(more)}", flush=True)
        if sessions == 200:
            looks = range(LOOK_EVERY, sessions + 1, LOOK_EVERY)
            ever = [each for each in alike if any(compared(each[:end]).calls_per_turn.has_risen for end in looks)]
            print(f"  a false warning at any look, one every {LOOK_EVERY} sessions: {len(ever)} of {REDRAWS}")
    print(f"{time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()
