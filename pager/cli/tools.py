from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pager.cli.options import home_option, json_option
from pager.cli.output import print_json
from pager.core.formatting import dollars, printable

if TYPE_CHECKING:
    from pager.reports.tools import BuiltIn, Report, Server


@click.command()
@home_option
@json_option
def tools(home: Path | None, as_json: bool) -> None:
    """Show what each MCP server's tools and each built-in tool cost, and which you use.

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

    def table(first: str, titles: Sequence[str], rows: Iterable[tuple["Server | BuiltIn", Sequence[str]]]) -> Table:
        figures = [Column(title, justify="right") for title in (*titles, "a month", "if all loaded")]
        made = Table(Column(first, overflow="fold"), *figures, box=None, pad_edge=False)
        for row, cells in rows:
            costs = dollars(row.monthly_dollars), dollars(row.monthly_dollars_if_loaded)
            made.add_row(Text(printable(row.name) or "(built in)"), *cells, *costs)
        return made

    console = Console(highlight=False)
    servers = [(each, (f"{each.tools:,}", f"{each.tokens:,}", f"{each.share_used:.0%}")) for each in report.servers]
    console.print(table("Server", ("tools", "tokens", "ever used"), servers))
    if built_in := [(each, (f"{each.tokens:,}", f"{each.conversations:,}")) for each in report.built_in]:
        console.print("", table("Built-in tool", ("tokens", "conversations that called it"), built_in))
    basis = f"Conversations: {report.conversations:,}. Days of use: {report.days:.0f}, scaled to 30, at list prices."
    unpriced = f" Calls to models without a price are left out: {report.unpriced_calls:,}."
    console.print(Text(basis + unpriced if report.unpriced_calls else basis, "dim"))
