import tomllib
from functools import cache
from pathlib import Path
from textwrap import indent

import click


def with_examples(command: click.Command, parent: str = "") -> click.Command:
    name = f"{parent} {command.name}".strip()
    if lines := examples().get(name):
        command.epilog = f"\b\nExamples:\n{indent(lines, '  ')}"  # \b keeps click from wrapping them
    for each in command.commands.values() if isinstance(command, click.Group) else ():
        with_examples(each, name)
    return command


@cache
def examples() -> dict[str, str]:
    return tomllib.loads((Path(__file__).parents[1] / "data" / "examples.toml").read_text("utf-8"))
