from pathlib import Path

import click

from pager.cli.options import home_option
from pager.errors import UserError, unknown

conversation_argument = click.argument("conversation", required=False)


@click.command()
@conversation_argument
@home_option
def off(conversation: str | None, home: Path | None) -> None:
    """Stop paging, for one conversation or for all.

    It takes effect at the next request, in every proxy. The plan is frozen: nothing more leaves, and what is out stays
    out and can be recalled. CONVERSATION is an id from `ctxpager status` or a session id, or the start of one.
    """
    from pager.home import locate_home
    from pager.switch import ALL, switch_off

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
    from pager.home import locate_home
    from pager.switch import ALL, switch_on, switched_off

    home = locate_home(home)
    names = [ALL] if conversation is None else _find(home, conversation)
    if conversation is not None and ALL in switched_off(home):
        raise UserError("Paging is off for all conversations. Switch it on for all, and then off for some.")
    switch_on(home, switched_off(home) if conversation is None else names)
    click.echo(f"Paging is on for {_list(names)}.")


def _list(names: list[str]) -> str:
    from pager.switch import ALL

    return "all conversations" if names == [ALL] else ", ".join(names)


def _find(home: Path, name: str) -> list[str]:
    """One conversation, or those of one session: the agent's and its subagents'."""
    from contextlib import closing

    from pager.engine.records import Conversation
    from pager.store.database import FAILURES, Database, reason

    if not (home / "store").exists():
        raise UserError(f"There is no conversation in {home} yet. Begin one with: ctxpager run -- claude")
    try:
        with closing(Database(home / "store")) as database:
            known = database.read(lambda tables: [each for _, each in tables.scan("conversations", Conversation)])
    except FAILURES as error:
        raise UserError(f"Can't read the store: {reason(error)}. Run `ctxpager check`, or name no id.") from error
    ids: dict[str, list[str]] = {}
    for each in known:
        for key in filter(None, (each.id, each.session)):
            ids.setdefault(key, []).append(each.id)
    matches = [name] if name in ids else [key for key in ids if name and key.startswith(name)]
    if len(matches) > 1:
        raise UserError(f"Several ids start with {name!r}: {', '.join(matches[:5])}. Give more of one.")
    if not matches:
        raise unknown("conversation", name, ids or ["(none is stored)"], sure=bool(ids))
    return ids[matches[0]]
