import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pager.cli.choices import Choices, choice_options
from pager.cli.output import say
from replay.commands.options import Selection, scheduler_option, selection_options, simulation_options, warn

if TYPE_CHECKING:
    from replay.simulation.needs import Reading


@click.command()
@selection_options
@choice_options
@simulation_options
@click.option("--sweep", metavar="NAME=V1,V2,...", help="Compare values of one key of the config, such as keep=1,3,8.")
@click.option("--study", type=click.Choice(["pichay"]), help="Run a paper's policy, and set its figures beside ours.")
@scheduler_option
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
@click.option("--csv", "as_csv", is_flag=True, help="Print a row for each conversation and policy.")
@click.option("--html", type=click.Path(path_type=Path, readable=False), metavar="FILE", help="Write a page of charts.")
def replay(
    selection: Selection,
    choices: Choices,
    needs: "Reading",
    auto_mode: bool,
    lifetime: int,
    sweep: str | None,
    study: str | None,
    scheduler: str | None,
    as_json: bool,
    as_csv: bool,
    html: Path | None,
) -> None:
    """Work out what paging would have saved on recorded conversations.

    A PATH is a trace or a folder of them; with none, those of Claude Code and Codex are read. They are played
    through the proxy's own engine against a simulated cache, with no key or network.
    Give --policy several times to compare.
    """
    if as_json and as_csv:
        raise click.UsageError("--json and --csv both print to stdout. Choose one.")
    if sweep is not None and study:
        raise click.UsageError("--sweep and --study are different reports. Choose one.")
    if study and choices.policies not in ((), (study,)):
        raise click.UsageError(f"--study {study} runs that paper's policy. Leave out --policy.")
    if study:
        choices = replace(choices, policies=(study,))
    from rich.console import Console

    from replay.measures import report as measures
    from replay.measures.conversation import Job
    from replay.reports import page, rows, screen, wording
    from replay.simulation.script import Setting
    from replay.studies import present
    from replay.studies.pichay import PichayStudy
    from replay.studies.sweep import Sweep

    job = Job(
        choices.configs(selection.home), selection.models(), Setting(selection.model or "", needs, auto_mode, lifetime)
    )
    target = page.check_target(html) if html else None
    if study or sweep is not None:
        chosen = PichayStudy(job) if sweep is None else Sweep(job, sweep)
        with selection.corpus("Replaying", scheduler) as corpus:
            outcome = chosen.run(corpus)
        warn(corpus.skipped, outcome.warnings)
        present(outcome, as_json=as_json, as_csv=as_csv, page=target)
        return
    with selection.corpus("Replaying", scheduler) as corpus:
        report = measures.replay(corpus, job)
    warn(report.summary.skipped, report.summary.warnings)
    if (calibration := report.summary.calibration) and calibration.outliers:
        say(wording.outliers(calibration))
    if as_json:
        rows.write_json(report, sys.stdout)
    elif as_csv:
        rows.write_csv(report, sys.stdout)
    else:
        screen.show(Console(highlight=False), report)
    if target:
        page.write(report, target)
        say(f"The page is {target}")
