from pathlib import Path

import click

from pager.cli.options import home_option
from pager.core.errors import UserError

conversation_argument = click.argument("conversation", required=False)


@click.command()
@conversation_argument
@home_option
def off(conversation: str | None, home: Path | None) -> None:
    """Stop paging, for one conversation or for all.

    It takes effect at the next request, in every proxy. The plan is frozen: nothing more leaves, and what is out stays
    out and can be recalled. CONVERSATION is the start of an id from `ctxpager pages conversations`, or a session id.
    """
    from pager.home.folder import locate_home
    from pager.home.switch import ALL, switch_off

    home = locate_home(home)
    names = [ALL] if conversation is None else _find(home, conversation)
    switch_off(home, names)
    undo = "ctxpager on" if conversation is None else f"ctxpager on {names[0] if len(names) == 1 else conversation}"
    click.echo(f"Paging is off for {_list(names)}. What is out stays out, and can be recalled. To undo this: {undo}")


@click.command()
@conversation_argument
@home_option
def on(conversation: str | None, home: Path | None) -> None:
    """Start paging again, for one conversation or for all."""
    from pager.home.folder import locate_home
    from pager.home.switch import ALL, switch_on, switched_off

    home = locate_home(home)
    names = [ALL] if conversation is None else _find(home, conversation)
    if conversation is not None and ALL in switched_off(home):
        raise UserError("Paging is off for all conversations. Switch it on for all, and then off for some.")
    switch_on(home, switched_off(home) if conversation is None else names)
    click.echo(f"Paging is on for {_list(names)}.")


def _list(names: list[str]) -> str:
    from pager.home.switch import ALL

    return "all conversations" if names == [ALL] else ", ".join(names)


def _find(home: Path, name: str) -> list[str]:
    """One conversation, or those of one session: the agent's and its subagents'."""
    from contextlib import closing

    from pager.reports.inventory import Inventory

    with closing(Inventory(home)) as inventory:
        return [each.id for each in inventory.select(name)]
