from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pager.cli.options import store_options
from pager.core.errors import UserError

if TYPE_CHECKING:
    from pager.reports.inventory import Inventory

conversation_argument = click.argument("conversation", required=False)


@click.command()
@conversation_argument
@store_options
def off(conversation: str | None, store: str | None, user: str, home: Path | None) -> None:
    """Stop paging, for one conversation or for all.

    It takes effect at the next request, in every proxy. The plan is frozen: nothing more leaves, and what is out stays
    out and can be recalled. CONVERSATION is the start of an id from `ctxpager status`, or of the agent's session id.
    """
    from pager.reports.inventory import Inventory

    with closing(Inventory(home, store, user)) as inventory:
        names = _find(inventory, conversation)
        inventory.switch_off(names)
    undo = "ctxpager on" if conversation is None else f"ctxpager on {names[0] if len(names) == 1 else conversation}"
    if store or user:
        undo += ", with the same flags"
    click.echo(f"Paging is off for {_list(names)}. What is out stays out, and can be recalled. To undo this: {undo}")


@click.command()
@conversation_argument
@store_options
def on(conversation: str | None, store: str | None, user: str, home: Path | None) -> None:
    """Start paging again, for one conversation or for all."""
    from pager.home.switch import ALL
    from pager.reports.inventory import Inventory

    with closing(Inventory(home, store, user)) as inventory:
        names = _find(inventory, conversation)
        if conversation is not None and ALL in inventory.switched_off():
            raise UserError("Paging is off for all conversations. Switch it on for all, and then off for some.")
        inventory.switch_on(None if conversation is None else names)
        if user and ALL in inventory.switched_off():
            raise UserError("Paging is off for all users. Run `ctxpager on` without --user.")
    click.echo(f"Paging is on for {_list(names)}.")


def _list(names: list[str]) -> str:
    from pager.home.switch import ALL

    return "all conversations" if names == [ALL] else ", ".join(names)


def _find(inventory: "Inventory", name: str | None) -> list[str]:
    """All, one conversation, or those of one session: the agent's and its subagents'."""
    from pager.home.switch import ALL

    return [ALL] if name is None else [each.id for each in inventory.select(name)]
