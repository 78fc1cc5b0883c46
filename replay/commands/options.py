"""What the commands that read traces share: which files, at which prices, and how they report on the way."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import fields
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from pager.cli.options import home_option
from pager.cli.output import say
from pager.core.errors import UserError
from replay.selection import Selection, moment_of


def _since(_context: click.Context, _option: click.Parameter, text: str | None) -> datetime | None:
    try:
        return None if text is None else moment_of(text)
    except UserError as error:
        raise click.BadParameter(str(error)) from None


_FILE_OPTIONS = [
    click.argument("traces", nargs=-1, type=click.Path(path_type=Path, readable=False), metavar="[PATH]..."),
    click.option("--since", callback=_since, metavar="WHEN", help="Only files written since: 2026-03-01, or 7d."),
    click.option("--project", metavar="PROJECT", help="Only this project: part of its name, or its folder."),
]
_OPTIONS = [
    *_FILE_OPTIONS,
    click.option("--model", metavar="MODEL", help="Price and treat every call as if it ran on this model."),
    click.option(
        "--prices",
        type=click.Path(path_type=Path, readable=False),
        metavar="FILE",
        help="Prices to add or override.  [default: prices.toml in the home]",
    ),
    home_option,
]


scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Work on this Dask cluster, not on this machine."
)


_SIMULATION_OPTIONS = [
    click.option(
        "--needs",
        type=click.Choice(["lenient", "default", "strict"]),
        default="default",
        help="What a reply is taken to need, and so what counts as a fault.",
    ),
    click.option(
        "--auto-mode/--no-auto-mode",
        default=None,
        help="As if always, or never, in Claude Code's auto mode, where every tool call must stay.  "
        "[default: as recorded]",
    ),
    click.option(
        "--lifetime",
        type=click.Choice(["5m", "1h"]),
        help="As if the client cached for this long: 5m with an API key, 1h on a subscription.  [default: as recorded]",
    ),
    click.option(
        "--client",
        type=click.Choice(["interactive", "headless"]),
        help="As if run by today's Claude Code, with all of its tools.  [default: those that fit the recorded usage]",
    ),
]


def simulation_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command an argument `setting`. It goes below `selection_options`, whose model it takes."""

    @functools.wraps(command)
    def with_setting(**arguments: Any) -> None:
        from replay.simulation.script import Setting

        supposed = {name: arguments.pop(name) for name in ("needs", "auto_mode", "lifetime", "client")}
        command(setting=Setting.of(model=arguments["selection"].model, **supposed), **arguments)

    return _with_options(with_setting, _SIMULATION_OPTIONS)


def file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command the arguments `traces`, `since` and `project`."""
    return _with_options(command, _FILE_OPTIONS)


def selection_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command an argument `selection`."""

    @functools.wraps(command)
    def with_selection(**arguments: Any) -> None:
        selection = Selection(**{field.name: arguments.pop(field.name) for field in fields(Selection)})
        command(selection=selection, **arguments)

    return _with_options(with_selection, _OPTIONS)


def _with_options(command: Callable[..., None], options: Sequence[Callable[..., Any]]) -> Callable[..., None]:
    return functools.reduce(lambda decorated, option: option(decorated), reversed(options), command)


def only_one(**given: bool) -> None:
    """Refuse flags, named without their dashes, that would all print to stdout."""
    flags = [f"--{name}" for name, is_given in given.items() if is_given]
    if len(flags) > 1:
        raise click.UsageError(f"{flags[0]} and {flags[1]} both print to stdout. Choose one.")


def warn(skipped: list[str], warnings: dict[str, int]) -> None:
    """Each file that is no trace gets a line, and all lesser damage shares one."""
    for problem in skipped:
        say(problem)
    if warnings:
        say("Warnings: " + "; ".join(f"{what}: {number:,}" for what, number in warnings.items()) + ".")
