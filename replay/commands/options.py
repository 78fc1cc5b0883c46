"""What the commands that read traces share: which files, at which prices, and how they report on the way."""

import functools
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pager.cli.options import home_option
from pager.cli.output import say
from pager.core.cache import FIVE_MINUTES, ONE_HOUR
from pager.core.errors import UserError, unknown
from replay.extras import require

if TYPE_CHECKING:
    from pager.core.models import Models
    from replay.corpus import Corpus
    from replay.executor import Executor

_AGO = re.compile(r"(\d{1,4})([hdw])")
_UNITS = {"h": "hours", "d": "days", "w": "weeks"}
_LIFETIMES = {"5m": FIVE_MINUTES, "1h": ONE_HOUR}


def _since(_context: click.Context, _option: click.Parameter, text: str | None) -> datetime | None:
    if text is None:
        return None
    if ago := _AGO.fullmatch(text):
        return datetime.now() - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
    try:
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise click.BadParameter(f"{text!r} is not a date like 2026-03-01, or an age like 12h, 7d or 4w.") from None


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


@dataclass(frozen=True)
class Selection:
    traces: tuple[Path, ...]
    since: datetime | None
    project: str | None
    model: str | None
    prices: Path | None
    home: Path | None

    def models(self) -> "Models":
        from pager.core.models import Models
        from pager.home.folder import expanded
        from pager.home.prices import users_models

        models = Models(expanded(self.prices)) if self.prices else users_models(self.home)
        if self.model is not None and models[self.model].assumed:
            error = unknown("price for the model", self.model, models.names)
            raise UserError(f"{error} Or give its prices with --prices.")
        return models

    @contextmanager
    def corpus(self, activity: str, scheduler: str | None = None) -> "Iterator[Corpus]":
        """With a progress bar, where stderr is a terminal."""
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        from replay.corpus import Corpus
        from traces.find import find

        files, console = find(self.traces, since=self.since, project=self.project), Console(stderr=True)
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
            task = bar.add_task(activity, total=len(files))
            with _executor(scheduler) as executor:
                yield Corpus(files, executor, lambda: bar.advance(task), lambda text: bar.reset(task, description=text))


def _executor(scheduler: str | None) -> "AbstractContextManager[Executor]":
    if scheduler is None:
        from replay.executor import LocalPool

        return LocalPool()
    require("cluster", "--scheduler")
    from replay.cluster import Cluster

    return Cluster(scheduler)


scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Work on this Dask cluster, not on this machine."
)


def simulation_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command the arguments `needs`, `auto_mode` and `lifetime`, which is in seconds or 0."""
    needs = click.option(
        "--needs",
        type=click.Choice(["lenient", "default", "strict"]),
        default="default",
        help="What a reply is taken to need, and so what counts as a fault.",
    )
    auto_mode = click.option(
        "--auto-mode",
        is_flag=True,
        help="As if always in Claude Code's auto mode, where every tool call must stay.  [default: as recorded]",
    )
    lifetime = click.option(
        "--lifetime",
        type=click.Choice(list(_LIFETIMES)),
        callback=lambda _context, _option, name: _LIFETIMES.get(name, 0),
        help="As if the client cached for this long: 5m with an API key, 1h on a subscription.  [default: as recorded]",
    )
    return needs(auto_mode(lifetime(command)))


def file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command the arguments `traces`, `since` and `project`."""
    return functools.reduce(lambda decorated, option: option(decorated), reversed(_FILE_OPTIONS), command)


def selection_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command an argument `selection`."""

    @functools.wraps(command)
    def with_selection(**arguments: Any) -> None:
        selection = Selection(**{field.name: arguments.pop(field.name) for field in fields(Selection)})
        command(selection=selection, **arguments)

    return functools.reduce(lambda decorated, option: option(decorated), reversed(_OPTIONS), with_selection)


def warn(skipped: list[str], warnings: dict[str, int]) -> None:
    """Each file that is no trace gets a line, and all lesser damage shares one."""
    for problem in skipped:
        say(problem)
    if warnings:
        say("Warnings: " + "; ".join(f"{what}: {number:,}" for what, number in warnings.items()) + ".")
