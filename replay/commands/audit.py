import sys

import click

from replay.commands.options import only_one, selection_options, warn
from replay.selection import Selection


@click.command()
@selection_options
@click.option("--count-with-api", is_flag=True, help="Send a sample of the traces' text to the API, to be counted.")
@click.option("--breaks", is_flag=True, help="List each cache break, the dearest first.")
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
@click.option("--csv", "as_csv", is_flag=True, help="Print a row for each part and tool, or for each of --breaks.")
def audit(selection: Selection, count_with_api: bool, breaks: bool, as_json: bool, as_csv: bool) -> None:
    """Show where the context and the money of recorded conversations went.

    A PATH is a trace or a folder of them; with none, those of Claude Code, Codex and opencode are read.
    """
    only_one(json=as_json, csv=as_csv)
    from rich.console import Console

    from replay.audit import api, findings, rows, screen
    from replay.audit.conversation import Audit
    from replay.reports.tables import json_text
    from replay.simulation.counting import Counting, vocabulary_at_hand

    models, model, counting = selection.models(), selection.model or "", Counting(vocabulary_at_hand())
    with selection.corpus("Auditing") as corpus:
        if count_with_api:
            counting = api.calibrated(counting, corpus.files, models, model)
        found = findings.audit(corpus, Audit(models, model, counting))
    warn(found.skipped, found.warnings)
    if as_json:
        print(json_text(found))
    elif as_csv:
        (rows.breaks if breaks else rows.shares)(found).write_csv(sys.stdout)
    else:
        (screen.list_breaks if breaks else screen.show)(Console(highlight=False), found)
