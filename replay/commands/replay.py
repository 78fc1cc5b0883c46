import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pager.cli.choices import Choices, choice_options
from pager.cli.output import say
from replay.commands.options import Selection, selection_options, warn

if TYPE_CHECKING:
    from replay.simulation.needs import Reading


@click.command()
@selection_options
@choice_options
@click.option(
    "--needs",
    type=click.Choice(["lenient", "default", "strict"]),
    default="default",
    help="What a reply is taken to need, and so what counts as a fault.",
)
@click.option("--auto-mode", is_flag=True, help="As if in Claude Code's auto mode, where every tool call must stay.")
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
@click.option("--csv", "as_csv", is_flag=True, help="Print a row for each conversation and policy.")
@click.option("--html", type=click.Path(path_type=Path, readable=False), metavar="FILE", help="Write a page of charts.")
def replay(
    selection: Selection,
    choices: Choices,
    needs: "Reading",
    auto_mode: bool,
    as_json: bool,
    as_csv: bool,
    html: Path | None,
) -> None:
    """Work out what paging would have saved on recorded conversations.

    A PATH is a trace or a folder of them; with none, your Claude Code transcripts are read. They are played through
    the proxy's own engine against a simulated cache, with no key or network. Give --policy several times to compare.
    """
    if as_json and as_csv:
        raise click.UsageError("--json and --csv both print to stdout. Choose one.")
    from rich.console import Console

    from replay.measures import report as measures
    from replay.measures.conversation import Job
    from replay.reports import page, rows, screen
    from replay.simulation.script import Setting

    job = Job(choices.configs(selection.home), selection.models(), Setting(selection.model or "", needs, auto_mode))
    target = page.check_target(html) if html else None
    with selection.corpus("Replaying") as corpus:
        report = measures.replay(corpus, job)
    warn(report.summary.skipped, report.summary.warnings)
    if as_json:
        rows.write_json(report, sys.stdout)
    elif as_csv:
        rows.write_csv(report, sys.stdout)
    else:
        screen.show(Console(highlight=False), report)
    if target:
        page.write(report, target)
        say(f"The page is {target}")
