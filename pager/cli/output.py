"""ctxpager's own voice on stderr, and JSON on stdout."""

import json
import sys
from contextlib import suppress

import click

from pager.core.errors import UserError
from pager.core.formatting import printable, visible

FORMAT = 1  # of the JSON that commands print
INTERRUPTED = 130  # the exit status after Ctrl-C


def say(message: str) -> None:
    """One line, whatever it quotes. A terminal that has gone away must not change the exit status."""
    with suppress(OSError):
        click.echo(f"ctxpager: {printable(message)}", err=True)


def confirm(question: str, yes: bool, undone: str = "changed") -> None:
    """Returns only if the user agrees, or has with --yes."""
    try:
        agreed = yes or click.confirm(question, err=True)
    except click.Abort:
        click.echo(err=True)
        agreed = False
    if not agreed:
        raise UserError(f"Nothing was {undone}. To go ahead, answer y or give --yes.")


def show(text: str) -> None:
    """Lines from elsewhere, on stdout, in whatever encoding that has."""
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(visible(text.replace("\r\n", "\n")).encode(encoding, "replace").decode(encoding))


def print_json(value: object) -> None:
    click.echo(json_text(value))


def json_text(value: object) -> str:
    """In ASCII, so that it too is safe in a terminal."""
    import msgspec

    return json.dumps(value, default=msgspec.to_builtins)
