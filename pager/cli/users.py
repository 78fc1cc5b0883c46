"""The commands for a team's gateway: its users, and copying a home's store into its database."""

from contextlib import closing
from pathlib import Path

import click

from pager.cli.options import home_option, json_option, store_option, user_option
from pager.cli.output import FORMAT, print_json, say
from pager.core.errors import UserError
from pager.core.formatting import columns, count, printable


@click.group()
def users() -> None:
    """Add, list and remove the users of a team's gateway."""


@users.command()
@click.argument("name")
@click.option("--group", metavar="GROUP", help="Let this group's members recall from each other's conversations.")
@store_option
@home_option
@json_option
def add(name: str, group: str | None, store: str | None, home: Path | None, as_json: bool) -> None:
    """Add a user, and print their token. Only its hash is kept, so it is shown just this once."""
    from pager.home.folder import prepare_home
    from pager.reports.inventory import Inventory
    from pager.store.users import add_user

    with closing(Inventory(prepare_home(home), store)) as inventory:
        token = add_user(inventory.storage, name, group or "")
    if as_json:
        return print_json({"format": FORMAT, "name": name, "group": group or "", "token": token})
    click.echo(token)
    return say(
        f"added {name}. Their base URL is the gateway's, followed by / and this token, which is not shown again."
    )


@users.command("list")
@store_option
@home_option
@json_option
def list_users(store: str | None, home: Path | None, as_json: bool) -> None:
    """List the users. `ctxpager status` says what each has saved."""
    from pager.reports.inventory import Inventory
    from pager.reports.screen import moment

    with closing(Inventory(home, store)) as inventory:
        active = [user for user in inventory.users() if user.token_hash]
    if as_json:
        print_json([{"name": user.name, "group": user.group, "added": user.added} for user in active])
    elif active:
        rows = [["Name", "Group", "Added"], *[[user.name, user.group, moment(user.added)] for user in active]]
        click.echo("\n".join(columns(rows, (0, 1, 2))))
    else:
        click.echo(printable(f"There is no user in {inventory.storage.location}. Run: ctxpager users add NAME"))


@users.command()
@click.argument("name")
@store_option
@home_option
@json_option
def remove(name: str, store: str | None, home: Path | None, as_json: bool) -> None:
    """End a user's token, on every replica within seconds. Their pages stay until they expire or are forgotten."""
    from pager.reports.inventory import Inventory
    from pager.store.users import remove_user

    with closing(Inventory(home, store, name)) as inventory:
        remove_user(inventory.storage.for_user(""), name)
    if as_json:
        return print_json({"format": FORMAT, "name": name})
    return click.echo(printable(f"Removed {name}. Their pages stay, and a user who is added under that name has them."))


@click.command()
@store_option
@user_option
@home_option
@json_option
def copy(store: str | None, user: str, home: Path | None, as_json: bool) -> None:
    """Copy the store in the home into a PostgreSQL database.

    With --user, your own conversations become that user's. Without, all stay whose they are, and the home's users are
    copied too. It can be run again: what the database already has is left as it is.
    """
    from pager.reports.inventory import Inventory
    from pager.store.copying import copy_part, copy_users

    with closing(Inventory(home, store, user)) as target, closing(Inventory(home, "")) as source:
        if not target.storage.is_shared:
            raise UserError("Say where to copy the store to: --store postgresql://...")
        if not source.storage.exists():
            raise UserError(f"There is no store in {source.home}. Name the right folder with --home.")
        counts = [copy_part(source.storage, target.storage)]
        if not user:
            copy_users(source.storage, target.storage)
            names = [each.name for each in source.users()]
            counts += [copy_part(source.storage.for_user(name), target.storage.for_user(name)) for name in names]
    copied, present = map(sum, zip(*counts, strict=True))
    if as_json:
        return print_json({"format": FORMAT, "copied": copied, "present": present})
    done = f"Copied {count(copied, 'conversation')} to {target.storage.location}. It had {present:,} already."
    return click.echo(printable(done))
