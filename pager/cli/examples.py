import tomllib
from functools import cache
from pathlib import Path
from textwrap import indent

import click


def with_examples(command: click.Command) -> click.Command:
    if lines := examples().get(command.name or ""):
        command.epilog = f"\b\nExamples:\n{indent(lines, '  ')}"  # \b keeps click from wrapping them
    return command


@cache
def examples() -> dict[str, str]:
    return tomllib.loads((Path(__file__).parents[1] / "data" / "examples.toml").read_text("utf-8"))
