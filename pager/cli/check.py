from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pager.cli.options import json_option, store_options
from pager.cli.output import FORMAT, print_json

if TYPE_CHECKING:
    from pager.store.storage import Report


@click.command()
@store_options
@json_option
def check(store: str | None, user: str, home: Path | None, as_json: bool) -> None:
    """Verify the page store, and salvage a damaged one.

    Proxies may be running. The exit status is 1 if there was damage.
    """
    import msgspec

    from pager.reports.inventory import Inventory

    with closing(Inventory(home, store, user)) as inventory:
        storage = inventory.storage
        storage.close()  # to find the user it was read, and LMDB can't open a file twice
        report = storage.check()
    if as_json:
        print_json({"format": FORMAT, "ok": not report.damage} | msgspec.structs.asdict(report))
    else:
        click.echo("\n".join(_lines(report, storage.location)))
    raise SystemExit(bool(report.damage))


def _lines(report: "Report", folder: str) -> list[str]:
    contents = f"conversations: {report.conversations:,}, messages: {report.messages:,}, {report.bytes / 1e6:,.1f} MB"
    if report.damage:
        lines = [f"The store in {folder} was damaged: {report.damage}.", f"Salvaged all that was whole ({contents})."]
    elif report.bytes:
        lines = [f"The store in {folder} is sound ({contents})."]
    else:
        lines = [f"There is no store in {folder} yet."]
    if report.incomplete:
        lines += [
            f"Damage has left gaps in these conversations: {', '.join(report.incomplete)}.",
            "Resume one, and the pages that the agent still has are stored again.",
        ]
    return lines
