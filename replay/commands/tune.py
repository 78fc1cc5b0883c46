import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pager.cli.choices import Choices, choice_options
from pager.cli.output import INTERRUPTED, say
from pager.core.errors import UserError
from replay.commands.options import scheduler_option, selection_options, simulation_options, warn
from replay.extras import require
from replay.selection import Selection

if TYPE_CHECKING:
    from replay.corpus import Corpus
    from replay.measures.conversation import Job
    from replay.simulation.script import Setting
    from replay.tuning.journal import Journal
    from replay.tuning.search import Goal, Space, Trial
    from replay.tuning.verdict import Verdict


@click.command()
@selection_options
@choice_options
@simulation_options
@click.option(
    "--max-fault-rate",
    type=click.FloatRange(0, 1),
    metavar="R",
    help="The share of calls that may fault, such as 0.05.  [default: as many as now]",
)
@click.option("--trials", type=click.IntRange(1), default=200, show_default=True, metavar="N", help="Settings to try.")
@scheduler_option
@click.option("--json", "as_json", is_flag=True, help="Print the result and every trial as JSON.")
@click.option("--html", type=click.Path(path_type=Path, readable=False), metavar="FILE", help="Write a page of charts.")
def tune(
    selection: Selection,
    choices: Choices,
    setting: "Setting",
    max_fault_rate: float | None,
    trials: int,
    scheduler: str | None,
    as_json: bool,
    html: Path | None,
) -> None:
    """Search a policy's parameters for the lowest bill on your traces.

    The best setting is checked on conversations that it was not tuned on, and goes into your config only if it is
    better there. After Ctrl-C, the same command goes on where it stopped.
    """
    if max_fault_rate is not None and math.isnan(max_fault_rate):
        raise click.UsageError("--max-fault-rate must be a number from 0 to 1.")
    require("tune", "`ctxpager tune`")
    from pager.home.folder import prepare_home
    from replay.contenders import contenders
    from replay.measures.conversation import Job
    from replay.reports import page, tuning
    from replay.reports.tables import json_text
    from replay.tuning.saving import save
    from replay.tuning.search import Space

    tuned, *others = contenders(choices, selection.home, choices.policies)
    if others:
        raise UserError("One policy is tuned at a time. Give --policy once.")
    space, job = Space(tuned.config), Job([tuned], selection.models(), setting)
    target, home = page.check_target(html) if html else None, prepare_home(selection.home)
    try:
        with selection.corpus("Reading", scheduler) as corpus:
            verdict = _tune(corpus, job, space, selection, home, max_fault_rate, trials)
    except KeyboardInterrupt:
        say("Stopped. The same command resumes from the trials done so far.")
        sys.exit(INTERRUPTED)
    if verdict.better:
        changes = {name: value for name, value in verdict.parameters.items() if value != space.present[name]}
        written = save(tuned.config, changes, choices.path(home), home)
        verdict.written = str(written)
        if written != choices.path(home):
            say(f"What was tuned is not what your config says, so that stays as it is. Use: --config {written}")
    if as_json:
        print(json_text(verdict))
    else:
        tuning.brief(verdict).show()
    if target:
        tuning.brief(verdict).write(target, tuning.figures(verdict))


def _tune(
    corpus: "Corpus", job: "Job", space: "Space", selection: Selection, home: Path, limit: float | None, trials: int
) -> "Verdict":
    from pager.home.folder import expanded
    from replay.tuning.journal import FILE_NAME, Journal
    from replay.tuning.search import Goal
    from replay.tuning.split import split
    from replay.tuning.verdict import judge

    files = [expanded(path).resolve() for path in selection.traces], selection.project, selection.since is None
    journal = Journal(home / FILE_NAME, corpus, job, files)
    warn(corpus.skipped, {})  # which may be why there are too few
    parts = split(journal.subjects)
    warn([], journal.warnings)
    if journal.resumed:
        say(f"Resuming, with {journal.resumed} of the trials already played.")
    trials = max(trials, 1 if space.default == space.present else 2)
    done = _search(corpus, journal, space, Goal(parts.tuning, limit), trials)
    verdict = judge(space, parts, limit, done, journal.scores)
    journal.finish()
    return verdict


def _search(corpus: "Corpus", journal: "Journal", space: "Space", goal: "Goal", trials: int) -> "Sequence[Trial]":
    """With a bar for the trials in hand, and a line for each batch that had to be played."""
    from pager.core.formatting import count
    from replay.tuning.search import search

    done: Sequence[Trial] = ()
    playing = False

    def on_playing(settings: int) -> None:
        nonlocal playing
        playing = True
        corpus.on_start(f"Playing {count(settings, 'trial')}")

    journal.on_playing = on_playing
    for done in search(space, goal, journal.scores, trials):
        if playing:
            best = goal.standing(goal.best(done))
            say(f"{len(done)} of {trials} trials; the best has a bill of {best.bill:.3f}, faults {best.fault_rate:.1%}")
        playing = False
    return done
