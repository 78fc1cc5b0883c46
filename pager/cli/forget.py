import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pager.cli.options import json_option, store_options, yes_option
from pager.cli.output import confirm, print_json
from pager.core.errors import UserError
from pager.core.formatting import columns, count, printable

if TYPE_CHECKING:
    from pager.reports.inventory import Listed

_SHOWN = 20
_ELSEWHERE = "The agent's own transcript still holds the text, and so do any captures, exports and backups."
_NOT_HERE = "The archive {} is not on this machine. Run this where it is, too."
_IN_THE_SERVER = "So may the database's log, and its files until it uses their space again."
_OTHER_USERS = "Only {} were searched. Repeat this with --user for each user who may have seen the text."
_RUNNING = "A proxy is running. It stores again what an agent goes on sending, so end those conversations."


@click.command()
@click.argument("conversation", required=False)
@click.option("--project", metavar="PROJECT", help="Every conversation of this project.")
@click.option(
    "--text", metavar="TEXT", help="Every page or message that holds exactly this. With -, it is read from stdin."
)
@yes_option
@store_options
@json_option
def forget(
    conversation: str | None,
    project: str | None,
    text: str | None,
    yes: bool,
    store: str | None,
    user: str,
    home: Path | None,
    as_json: bool,
) -> None:
    """Erase a conversation, a project, or all that holds a text.

    It shows what will go, and asks. `ctxpager pages conversations` lists the ids.
    """
    from pager.home.running import running
    from pager.reports.forgetting import Forgetting
    from pager.reports.inventory import Inventory

    if [conversation, project, text].count(None) != 2:
        raise click.UsageError("Say what to forget: one of a conversation's id, --project and --text.")
    if text == "-":
        text = click.prompt("Text", hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.read().strip()
    if text is not None and not text.strip():
        raise click.UsageError("Every page holds the empty text. Give the words to erase.")
    with closing(Inventory(home, store, user)) as inventory:
        forgetting = Forgetting(inventory)
        listed = {each.id: each for each in inventory.select(conversation, project, besides=forgetting.archived)}
        if not listed:
            raise UserError(inventory.emptiness)
        found = forgetting.count_text(text) if text else {}
        going = list(found if text else listed)
        if going:
            click.echo("\n".join(_preview([listed[name] for name in going if name in listed], found)), err=as_json)
            confirm("Erase them for good?", yes)
        if going and text:
            found = forgetting.erase_text(text)
        elif going:
            forgetting.erase_conversations(set(going))
        has_other_users = any(each.name != user for each in inventory.users())
    if as_json:
        print_json({"conversations": list(found) if text else going} | ({"pages": sum(found.values())} if text else {}))
    done = f"Erased from {' and '.join(forgetting.places)}." if going else "No stored page holds that text."
    lines = [done, *[_NOT_HERE.format(folder) for folder in forgetting.out_of_reach], _ELSEWHERE]
    if inventory.storage.is_shared:
        lines.append(_IN_THE_SERVER)
    if text and has_other_users:
        lines.append(_OTHER_USERS.format(f"{user}'s conversations" if user else "the conversations of no user"))
    if running(inventory.home):
        lines.append(_RUNNING)
    click.echo("\n".join(map(printable, lines)), err=as_json)


def _preview(going: list["Listed"], found: dict[str, int]) -> list[str]:
    """It quotes no page: the text is often a secret."""
    from pager.reports.screen import moment

    whole, rows = count(len(going), "conversation"), []
    for each in going[:_SHOWN]:
        requests = each.totals.requests  # none, if it was imported
        size = count(requests, "request") if requests else ""
        if found:
            size = count(found[each.id], "page")
        rows.append([f"  {each.id}", size, moment(each.used), each.conversation.project])
    what = f"{count(sum(found.values()), 'page')} of {whole}" if found else whole
    more = [f"  and {len(going) - _SHOWN:,} more"] if len(going) > _SHOWN else []
    return [f"This erases {what}:", *columns(rows, (0, 3)), *more]
