from collections import Counter
from datetime import datetime
from pathlib import Path

import click

from pager.cli.options import store_options
from pager.cli.output import show
from pager.core.errors import UserError
from pager.core.formatting import count
from replay.commands.options import file_options, warn


@click.command("import")
@file_options
@click.option("--into", metavar="DIR", help="The project that they belong to.  [default: where each was recorded]")
@store_options
def import_(
    traces: tuple[Path, ...],
    since: datetime | None,
    project: str | None,
    into: str | None,
    store: str | None,
    user: str,
    home: Path | None,
) -> None:
    """Add recorded conversations to the history, without duplicates.

    A PATH is a trace or a folder of them; with none, those of Claude Code, Codex and opencode are read.
    """
    from contextlib import closing

    from rich.console import Console
    from rich.progress import track

    from pager.dialects.base import Undecodable
    from pager.dialects.messages import Messages
    from pager.home.folder import expanded, prepare_home
    from pager.home.prices import users_models
    from pager.reports.inventory import Inventory
    from replay.importing import import_trace
    from traces.find import find
    from traces.read import NotATrace, read

    files, console = find(traces, since=since, project=project), Console(stderr=True)
    dialect, folder = Messages(users_models(home)), str(expanded(into).resolve()) if into else ""
    turns, conversations, warnings = Counter[str](), Counter[str](), Counter[str]()
    skipped, known = [], 0
    with closing(Inventory(prepare_home(home), store, user)) as inventory:
        files = inventory.without_other_users(files)
        for file in track(files, "Importing", console=console, transient=True, disable=not console.is_terminal):
            try:
                for trace in read(file):
                    done = import_trace(inventory.storage, dialect, trace, folder)
                    turns[done.project] += done.turns
                    if done.turns:
                        conversations[done.project] += 1
                    else:
                        known += 1
                    warnings += trace.warnings
            except NotATrace as error:
                skipped.append(str(error))
            except (Undecodable, RecursionError):
                skipped.append(str(NotATrace.too_deep(str(file))))
    if not turns:
        warn(skipped[:-1], {})
        raise UserError(skipped[-1] if skipped else "The model was never called in these traces. Name others.")
    warn(skipped, warnings)
    unknown = "No known project (give --into for project recall)"
    lines = [
        f"{name or unknown}: {count(turns[name], 'turn')} in {count(conversations[name], 'conversation')}"
        for name in +turns
    ]
    show(
        "\n".join(
            [*sorted(lines), f"Imported {count(turns.total(), 'turn')}. Conversations with nothing new: {known:,}."]
        )
    )
