"""The words of --help that are data: the overview, and each command's examples."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from textwrap import indent

import click

_DATA = Path(__file__).parents[1] / "data"


def overview(commands: Iterable[str]) -> str:
    """One screen, for which no command is loaded. Those that it doesn't name are from other packages."""
    text = (_DATA / "overview.txt").read_text("utf-8")
    named = {name for row in re.findall(r"^  (.+?)  ", text, re.MULTILINE) for name in row.split(", ")}
    others = [name for name in commands if name not in named]
    return text + f"From other packages: {', '.join(others)}\n" * bool(others)


def with_examples(command: click.Command, parent: str = "") -> click.Command:
    name = f"{parent} {command.name}".strip()
    if lines := examples().get(name):
        command.epilog = f"\b\nExamples:\n{indent(lines, '  ')}"  # \b keeps click from wrapping them
    for each in command.commands.values() if isinstance(command, click.Group) else ():
        with_examples(each, name)
    return command


@cache
def examples() -> dict[str, str]:
    return tomllib.loads((_DATA / "examples.toml").read_text("utf-8"))
