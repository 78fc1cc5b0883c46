from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pager.cli.history import project_option
from pager.cli.options import home_option, json_option
from pager.cli.output import FORMAT, print_json, say, show
from pager.core.errors import UserError

if TYPE_CHECKING:
    from pager.reports.lint.report import Report

_NOTHING = "Nothing to suggest. A file is proposed once it has faulted in several conversations, and rarely changes."


@click.group()
def memory() -> None:
    """Keep memory files lean, and see what belongs in them."""


@memory.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False), metavar="[PATH]...")
@home_option
@json_option
def lint(paths: tuple[Path, ...], home: Path | None, as_json: bool) -> None:
    """Check MEMORY.md, CLAUDE.md and AGENTS.md, with their imports.

    With no PATH, those in and under this folder, and your own for it. No file is changed.
    The exit status is 1 if there are findings, and 2 if the check could not be made.
    """
    from contextlib import closing
    from datetime import date

    from pager.home.prices import users_models
    from pager.reports.inventory import Inventory
    from pager.reports.lint import costs, report

    try:
        models = users_models(home)
        try:
            with closing(Inventory(home)) as inventory:
                rents = inventory.read(lambda transaction: costs.Rents(models, transaction))
        except UserError as error:  # only the prices depend on it
            say(str(error))
            rents = None
        found = report.lint(paths, rents or costs.Rents(models), date.today())
    except UserError as error:
        say(str(error))
        raise SystemExit(2) from None
    if as_json:
        print_json(found)
    else:
        show("\n".join(_lines(found)))
    raise SystemExit(any(file.findings for file in found.files))


@memory.command()
@project_option
@home_option
@json_option
def suggest(project: str | None, home: Path | None, as_json: bool) -> None:
    """Propose pointer lines for the files that conversations keep needing back.

    No file is changed: copy the lines that you want.
    """
    import time
    from contextlib import closing
    from itertools import groupby

    from pager.dialects.known import DIALECTS
    from pager.memory.reading import Reader
    from pager.memory.suggestions import Suggestion, suggestions
    from pager.reports import history
    from pager.reports.inventory import Inventory
    from pager.store.transaction import Transaction

    def read(transaction: Transaction) -> list[Suggestion]:
        reader = Reader(transaction, DIALECTS.named)
        return [each for name in sorted(projects) for each in suggestions(reader, name, time.time())]

    with closing(Inventory(home)) as inventory:
        projects = {journal.project for journal in history.select(inventory, None, project, Path.cwd()).values()}
        found = inventory.read(read) or []
    if as_json:
        print_json({"format": FORMAT, "suggestions": found})
        return
    groups = groupby(found, lambda each: each.project)
    show(
        "\n\n".join(["\n".join([f"For {name}:", *[each.line for each in group]]) for name, group in groups]) or _NOTHING
    )


def _lines(report: "Report") -> Iterator[str]:
    from pager.core.formatting import count, dollars
    from pager.reports.lint.costs import USUAL_CALLS, USUAL_CONVERSATIONS, USUAL_MODEL

    for file in report.files:
        path = Path(file.path)
        name = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        cost = f"{dollars(file.monthly_dollars)} a month{'' if file.measured else '*'}"
        yield f"{name}: {count(file.lines, 'line')}, about {count(file.tokens, 'token')}, {cost}"
        yield from (f"  {name}:{each.line}: {each.rule}: {each.problem}. {each.remedy}" for each in file.findings)
    if not all(file.measured for file in report.files):
        yield f"* With no calls on record: {USUAL_CONVERSATIONS} conversations of {USUAL_CALLS} calls on {USUAL_MODEL}."
    findings = sum([len(file.findings) for file in report.files])
    yield (
        f"{count(findings, 'finding')} in {count(len(report.files), 'file')}."
        if report.files
        else "No memory file is there."
    )
