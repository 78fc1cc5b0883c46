"""ctxpager's own voice on stderr."""

from contextlib import suppress

import click


def say(message: str) -> None:
    """One line, whatever it quotes. A terminal that has gone away must not change the exit status."""
    with suppress(OSError):
        click.echo(f"ctxpager: {printable(message)}", err=True)


def printable(text: str) -> str:
    """Text from elsewhere, with nothing in it that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)
