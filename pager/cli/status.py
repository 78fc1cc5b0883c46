import time
from contextlib import closing
from pathlib import Path

import click

from pager.cli.options import home_option, json_option, store_options
from pager.cli.output import FORMAT, print_json

_LATEST = 5  # conversations that `status` lists


@click.command()
@store_options
@json_option
def status(store: str | None, user: str, home: Path | None, as_json: bool) -> None:
    """Show what is running, what it has saved, and what has failed."""
    from msgspec.structs import asdict

    from pager.reports import screen, team
    from pager.reports.inventory import Inventory
    from pager.reports.status import status_of
    from pager.reports.titles import titled

    with closing(Inventory(home, store, user)) as inventory:
        listed = inventory.conversations()
        report = status_of(inventory, listed, time.time())
        latest = titled(inventory, [each for each in listed if not each.conversation.agent][:_LATEST])
        members, emptiness = team.members_of(inventory, time.time()), inventory.emptiness
    if as_json:
        print_json(
            {"format": FORMAT}
            | asdict(report)
            | {"users": members, "latest": list(map(screen.conversation_fields, latest))}
        )
    else:
        click.echo("\n".join([*screen.lines(report, emptiness, latest), *team.lines(members)]))


@click.command()
@click.option("--with", "own_command", metavar="COMMAND", help="Your own status line, which is shown first.")
@home_option
@json_option
def statusline(own_command: str | None, home: Path | None, as_json: bool) -> None:
    """Print one line for Claude Code's status line.

    \b
    `ctxpager install` offers to set it up. Or, in ~/.claude/settings.json:
      "statusLine": {"type": "command", "command": "ctxpager statusline"}
    """
    from pager.reports.statusline import show

    show(home, own_command, as_json=as_json)


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), metavar="P", default=0, help="[default: any free port]")
@store_options
@json_option
def dashboard(port: int, store: str | None, user: str, home: Path | None, as_json: bool) -> None:
    """Serve a live, read-only page of savings and of what the model saw.

    It listens on loopback. The address that it prints holds its token, and shows your conversations to whoever has it.
    """
    from pager.reports.dashboard.server import Dashboard
    from pager.reports.inventory import Inventory

    with closing(Inventory(home, store, user)) as inventory, Dashboard(inventory, port) as server:
        if as_json:
            print_json({"url": server.url})
        else:
            click.echo(f"The dashboard is at {server.url}\nCtrl-C stops it.")
        server.serve_until_interrupted()
