"""ctxpager's own voice on stderr."""

from contextlib import suppress

import click


def say(message: str) -> None:
    """One line, whatever it quotes. A terminal that has gone away must not change the exit status."""
    line = "".join(character if character.isprintable() else " " for character in message)
    with suppress(OSError):
        click.echo(f"ctxpager: {line}", err=True)
