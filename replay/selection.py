"""Which traces to read, at which prices, and where the work on them is done.

Every command's `--help` imports this, so what is slow to import waits until it is used.
"""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pager.core.errors import UserError, unknown
from replay.extras import require

if TYPE_CHECKING:
    from pager.core.models import Models
    from replay.corpus import Corpus
    from replay.executor import Executor

_AGO = re.compile(r"(\d{1,4})([hdw])")
_UNITS = {"h": "hours", "d": "days", "w": "weeks"}


def moment_of(text: str) -> datetime:
    """The time that a date or an age stands for. Raises `UserError` for any other text."""
    if ago := _AGO.fullmatch(text):
        return datetime.now() - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
    try:
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise UserError(f"{text!r} is not a date like 2026-03-01, or an age like 12h, 7d or 4w.") from None


@dataclass(frozen=True)
class Selection:
    """The traces that the user has named, and the prices at which to bill them."""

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
    def corpus(self, activity: str, scheduler: str | None = None, *, workers: int | None = None) -> "Iterator[Corpus]":
        """With a progress bar, where stderr is a terminal. Without `workers`, this machine has one for each core."""
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        from replay.corpus import Corpus
        from traces.find import find

        files, console = find(self.traces, since=self.since, project=self.project), Console(stderr=True)
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        # To refresh itself the bar would start a thread, and workers could then not be forked.
        bar = Progress(*columns, console=console, auto_refresh=False, transient=True, disable=not console.is_terminal)
        task = bar.add_task(activity, total=len(files))
        with bar, _executor(scheduler, workers) as executor:
            advance = partial(bar.update, task, advance=1, refresh=True)
            yield Corpus(files, executor, advance, lambda text: bar.reset(task, description=text))


def _executor(scheduler: str | None, workers: int | None) -> "AbstractContextManager[Executor]":
    if scheduler is None:
        from replay.executor import LocalPool

        return LocalPool(workers)
    require("cluster", "--scheduler")
    from replay.cluster import Cluster

    return Cluster(scheduler)
