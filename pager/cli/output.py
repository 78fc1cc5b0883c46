"""ctxpager's own voice on stderr, and JSON on stdout."""

import json
from contextlib import suppress

import click

from pager.errors import UserError
from pager.reports.wording import printable


def say(message: str) -> None:
    """One line, whatever it quotes. A terminal that has gone away must not change the exit status."""
    with suppress(OSError):
        click.echo(f"ctxpager: {printable(message)}", err=True)


def confirm(question: str, yes: bool) -> None:
    """Returns only if the user agrees, or has with --yes."""
    try:
        agreed = yes or click.confirm(question, err=True)
    except click.Abort:
        click.echo(err=True)
        agreed = False
    if not agreed:
        raise UserError("Nothing was done. To go ahead without being asked, add --yes.")


def print_json(value: object) -> None:
    click.echo(json_text(value))


def json_text(value: object) -> str:
    """In ASCII, so that it too is safe in a terminal."""
    import msgspec

    return json.dumps(value, default=msgspec.to_builtins)
