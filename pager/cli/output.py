"""ctxpager's own voice on stderr."""

from contextlib import suppress

import click

from pager.errors import UserError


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


def printable(text: str) -> str:
    """Text from elsewhere, with nothing in it that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)
