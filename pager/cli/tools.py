from pathlib import Path
from typing import TYPE_CHECKING

import click

from pager.cli.options import home_option, json_option
from pager.cli.output import print_json
from pager.core.formatting import dollars, printable

if TYPE_CHECKING:
    from pager.reports.tools import Report


@click.command()
@home_option
@json_option
def tools(home: Path | None, as_json: bool) -> None:
    """Show what each MCP server's tools cost, and how many you use.

    It counts the conversations that went through ctxpager.
    """
    report = _read(home)
    if as_json:
        print_json(report)
    elif report.servers:
        _show(report)
    else:
        click.echo("No tools have been seen yet. Start an agent with `ctxpager run -- claude`.")


def _read(home: Path | None) -> "Report":
    from contextlib import closing

    from pager.home.prices import users_models
    from pager.reports.inventory import Inventory
    from pager.reports.tools import report
    from pager.store.transaction import Transaction

    def measure(transaction: Transaction) -> "Report":
        scales = {each.id: each.scale for each in transaction.conversations()}
        return report(transaction.tool_usages(), transaction.events(), scales, models)

    models = users_models(home)
    with closing(Inventory(home)) as inventory:
        return inventory.read(measure) or report([], [], {}, models)


def _show(report: "Report") -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    figures = [Column(title, justify="right") for title in ("tools", "tokens", "ever used", "a month", "if all loaded")]
    table = Table(Column("Server", overflow="fold"), *figures, box=None, pad_edge=False)
    for server in report.servers:
        table.add_row(
            Text(printable(server.name) or "(built in)"),
            f"{server.tools:,}",
            f"{server.tokens:,}",
            f"{server.share_used:.0%}",
            dollars(server.monthly_dollars),
            dollars(server.monthly_dollars_if_loaded),
        )
    console = Console(highlight=False)
    console.print(table)
    basis = f"Conversations: {report.conversations:,}. Days of use: {report.days:.0f}, scaled to 30, at list prices."
    unpriced = f" Calls to models without a price are left out: {report.unpriced_calls:,}."
    console.print(Text(basis + unpriced if report.unpriced_calls else basis, "dim"))
