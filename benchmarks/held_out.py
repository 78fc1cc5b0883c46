"""Tune with each repository left out in turn, and print how the result does on that repository.

    python benchmarks/held_out.py FOLDER [--preset NAME] [--set KEY=VALUE] [--max-fault-rate R]

A trace named `cafe-03` is of the repository `cafe`. Each fold is a search of its own, whose sampler is told only the
scores of the other repositories, and whose winner is chosen among its own trials. The blind trials are the same in
every fold, so they are played once. No trial that one fold's sampler steered is offered to another fold.
No config is written. After Ctrl-C, the same command resumes.
"""

import click

from pager.cli.choices import choice_options
from pager.home.folder import prepare_home
from replay.commands.options import scheduler_option, selection_options, simulation_options
from replay.contenders import Contender
from replay.measures.conversation import Job
from replay.tuning.journal import Journal
from replay.tuning.scores import standing
from replay.tuning.search import Goal, Space, search


def repository(subject):
    return subject.name.rpartition("-")[0]


def row(name, subjects, present, tuned, changes=""):
    both = standing(subjects, present), standing(subjects, tuned)
    cells = [f"{each.bill:.3f} | {each.fault_rate:.1%} | {each.worst_bill:.2f}" for each in both]
    click.echo(f"| {name} | {len(subjects)} | {' | '.join(cells)} | {changes} |")


@click.command(help=__doc__)
@selection_options
@choice_options
@simulation_options
@scheduler_option
@click.option("--max-fault-rate", type=float, help="[default: as many as now]")
@click.option("--blind", default=50, show_default=True, help="Trials that all folds share.")
@click.option("--steered", default=30, show_default=True, help="Further trials for each fold.")
def main(selection, choices, setting, scheduler, max_fault_rate, blind, steered):
    [config] = choices.configs(selection.home)
    job = Job([Contender.of(config)], selection.models(), setting)
    space, held_out = Space(config), {}
    with selection.corpus("Tuning", scheduler) as corpus:
        journal = Journal(prepare_home(selection.home) / "held-out.json", corpus, job, selection.traces)
        journal.on_playing = lambda _: corpus.on_start("Tuning")
        subjects = journal.subjects
        if len(names := sorted(set(map(repository, subjects)))) < 2:
            raise click.ClickException("The traces' names show only one repository.")
        present = {subject.key: subject.present for subject in subjects}
        click.echo(
            "| Left out | Conversations | Present bill | Faults | Worst | Tuned bill | Faults | Worst | Changes |"
        )
        click.echo("|---" * 9 + "|")
        for name in names:
            own = [subject for subject in subjects if repository(subject) == name]
            goal = Goal([subject for subject in subjects if subject not in own], max_fault_rate)
            *_, trials = search(space, goal, journal.scores, blind + steered, blind)
            best = goal.best(trials)
            held_out |= journal.scores([best.parameters], own)[0]
            changes = [f"{key}={value}" for key, value in best.parameters.items() if value != space.present[key]]
            row(name, own, present, held_out, " ".join(changes))
        row("each in turn", subjects, present, held_out)
        journal.finish()


if __name__ == "__main__":
    main()
