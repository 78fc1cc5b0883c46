import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pager.cli.choices import Choices, choice_options
from pager.cli.output import say
from replay.commands.options import only_one, scheduler_option, selection_options, simulation_options, warn
from replay.selection import Selection

if TYPE_CHECKING:
    from replay.measures.conversation import Job
    from replay.reports.rows import RowKind
    from replay.simulation.script import Setting
    from replay.studies import Outcome


@click.command()
@selection_options
@choice_options
@simulation_options
@click.option("--clairvoyant", is_flag=True, help="Add the bound that knows the future. It takes as long as a policy.")
@click.option(
    "--sweep",
    "sweeps",
    multiple=True,
    metavar="NAME=V1,V2,...",
    help="Compare values of a key of the config, such as keep=1,3,8. Several make a grid.",
)
@click.option("--study", type=click.Choice(["pichay"]), help="Run a paper's policy, and set its figures beside ours.")
@scheduler_option
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
@click.option("--csv", "as_csv", is_flag=True, help="Print rows as CSV: one for each conversation and policy.")
@click.option("--jsonl", "as_lines", is_flag=True, help="Print the rows as JSON Lines.")
@click.option(
    "--rows",
    type=click.Choice(["conversations", "projects", "calls", "faults"]),
    help="Print a row for each of these, as CSV unless --jsonl is given. Those of faults quote the traces.",
)
@click.option("--html", type=click.Path(path_type=Path, readable=False), metavar="FILE", help="Write a page of charts.")
def replay(
    selection: Selection,
    choices: Choices,
    setting: "Setting",
    clairvoyant: bool,
    sweeps: tuple[str, ...],
    study: str | None,
    scheduler: str | None,
    as_json: bool,
    as_csv: bool,
    as_lines: bool,
    rows: "RowKind | None",
    html: Path | None,
) -> None:
    """Work out what paging would have saved on recorded conversations.

    A PATH is a trace or a folder of them; with none, those of Claude Code, Codex and opencode are read. They are played
    through the proxy's own engine against a simulated cache, with no key or network.
    Give --policy several times to compare, each with settings of its own if you like: --policy mask:keep=5.
    """
    only_one(json=as_json, csv=as_csv, jsonl=as_lines)
    only_one(json=as_json, rows=bool(rows))
    if study:
        _check_study(study, choices.policies, sweep=bool(sweeps), rows=bool(rows), clairvoyant=clairvoyant)
    from replay.contenders import contenders
    from replay.measures.conversation import Job
    from replay.reports import page
    from replay.reports.tables import json_text

    compared = contenders(choices, selection.home, [study] if study else choices.policies)
    job = Job(compared, selection.models(), setting, clairvoyant, itemised=rows in ("calls", "faults"))
    target = page.check_target(html) if html else None
    outcome = _study(selection, scheduler, job) if study else _compare(selection, scheduler, job, sweeps, rows)
    if as_json:
        print(json_text(outcome.json))
    elif as_lines:
        outcome.table.write_json_lines(sys.stdout)
    elif as_csv or rows:
        outcome.table.write_csv(sys.stdout)
    else:
        outcome.show()
    if target:
        outcome.write(target)


def _check_study(study: str, policies: tuple[str, ...], **others: bool) -> None:
    if policies not in ((), (study,)):
        raise click.UsageError(f"--study {study} runs that paper's policy. Leave out --policy.")
    for flag, is_given in others.items():
        if is_given:
            raise click.UsageError(f"--study is a report of its own, without --{flag}. Choose one.")


def _study(selection: Selection, scheduler: str | None, job: "Job") -> "Outcome":
    from replay.studies.pichay import PichayStudy

    with selection.corpus("Replaying", scheduler) as corpus:
        outcome = PichayStudy(job).run(corpus)
    warn(corpus.skipped, outcome.warnings)
    return outcome


def _compare(
    selection: Selection, scheduler: str | None, job: "Job", sweeps: tuple[str, ...], kind: "RowKind | None"
) -> "Outcome":
    """Play the policies, or the cells of a sweep."""
    from replay.measures import report as measures
    from replay.reports import rows, wording
    from replay.studies import comparison
    from replay.studies.sweep import Sweep

    sweep = Sweep(job, sweeps) if sweeps else None
    with selection.corpus("Replaying", scheduler) as corpus:
        report = measures.replay(corpus, sweep.job if sweep else job)
    warn(report.summary.skipped, report.summary.warnings)
    if (calibration := report.summary.calibration) and calibration.outliers:
        say(wording.outliers(calibration))
    outcome = sweep.outcome(report) if sweep else comparison(report)
    return replace(outcome, table=rows.table(report, kind)) if kind else outcome
