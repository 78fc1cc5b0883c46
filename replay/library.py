"""Replay as a function, for scripts and notebooks. The package `ctxpager` gives out these names."""

import os
import warnings
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import Any, Literal

import msgspec

from pager.cli.choices import Choices
from pager.core.errors import UserError
from policies import Policy
from replay.contenders import contenders
from replay.measures import report as measures
from replay.measures.conversation import Job
from replay.measures.items import CallRow, FaultRow
from replay.reports import rows, wording
from replay.reports.rows import ConversationRow, ProjectRow
from replay.reports.tables import json_text
from replay.selection import Selection, moment_of
from replay.simulation.assumed_tools import Client
from replay.simulation.needs import Reading
from replay.simulation.script import Setting

type AnyPath = str | os.PathLike[str]


class Result(measures.Summary):
    """The figures of a replay. Each key of `ctxpager replay --json` is an attribute, at any depth.

    The four lists of rows go into `pandas.DataFrame` or `polars.DataFrame` as they are.
    """

    conversations: list[ConversationRow]
    project_rows: list[ProjectRow]
    call_rows: list[CallRow]
    fault_rows: list[FaultRow]

    def to_json(self) -> str:
        """What `ctxpager replay --json` prints."""
        return json_text(rows.document(self, self.conversations))

    def __repr__(self) -> str:
        return f"<ctxpager.Result, simulated: {wording.headline(self)}>"  # a notebook would else print every row


def replay(
    paths: AnyPath | Iterable[AnyPath] | None = None,
    *,
    policy: str | Policy | Iterable[str | Policy] = (),
    settings: Mapping[str, Any] | None = None,
    model: str | None = None,
    needs: Reading = "default",
    auto_mode: bool | None = None,
    lifetime: Literal["5m", "1h"] | None = None,
    client: Client | None = None,
    clairvoyant: bool = False,
    since: date | str | None = None,
    project: str | None = None,
    prices: AnyPath | None = None,
    config: AnyPath | None = None,
    home: AnyPath | None = None,
) -> Result:
    """Work out what paging would have saved on recorded conversations, as `ctxpager replay` does.

    `paths` are traces or folders of them. Without any, those of your agents are read. `policy` is a name as `--policy`
    takes it, an object with a `decide` method, or several of either. `settings` holds keys of the config, as `--set`
    does. Each other argument is the flag of its name.

    The work is done in this process, so a policy may be defined anywhere. A file that is no trace gets a warning.
    Raises `UserError` for a wrong argument, or if the policy raises.
    """
    start = None if since is None else moment_of(str(since))
    selection = Selection(_traces(paths), start, project, model, _path(prices), _path(home))
    setting = Setting.of(model=model, needs=needs, auto_mode=auto_mode, lifetime=lifetime, client=client)
    policies = list(policy) if isinstance(policy, Iterable) and not isinstance(policy, str) else [policy]
    compared = contenders(Choices(file=_path(config)), selection.home, policies, settings)
    job = Job(compared, selection.models(), setting, clairvoyant, itemised=True)
    with selection.corpus("Replaying", workers=1) as corpus:
        report = measures.replay(corpus, job)
    for problem in report.summary.skipped:
        warnings.warn(problem, stacklevel=2)
    return Result(
        **msgspec.structs.asdict(report.summary),
        conversations=list(rows.conversation_rows(report)),
        project_rows=list(rows.project_rows(report)),
        call_rows=report.call_rows,
        fault_rows=report.fault_rows,
    )


def _traces(paths: AnyPath | Iterable[AnyPath] | None) -> tuple[Path, ...]:
    if paths is None:
        return ()
    if isinstance(paths, str | os.PathLike):
        return (Path(paths),)
    if not (traces := tuple(map(Path, paths))):  # a pattern that matched nothing must not stand for the user's own
        raise UserError("`paths` is empty. Name some traces, or leave it out to read those of your agents.")
    return traces


def _path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)
