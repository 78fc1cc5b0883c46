import re
import sys
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pager.cli.options import store_options
from pager.cli.output import FORMAT, print_json, show
from pager.core.errors import UserError
from pager.core.formatting import count, printable

if TYPE_CHECKING:
    from pager.reports.history import TurnRecord
    from pager.reports.inventory import Inventory

_TURN_ID = re.compile(r"([0-9a-fA-F]+):([1-9]\d{0,8})")
_LISTED = 20
_BUDGET = 2000
_NOTHING = "No turns are recorded yet. Start an agent with `ctxpager run -- claude`, or use `ctxpager import`."


project_option = click.option(
    "--project", metavar="PROJECT", help="Its folder, or that folder's name.  [default: the one you are in]"
)


@click.command()
@click.argument("name", required=False, metavar="[ID]")
@click.option("--search", "query", metavar="TEXT", help="Find the turns that hold this, the best first.")
@project_option
@click.option("--all", "everywhere", is_flag=True, help="Every project.")
@click.option(
    "--limit", type=click.IntRange(0, 10**9), metavar="N", help=f"0 is all.  [default: {_LISTED}; all in an export]"
)
@click.option("--markdown", is_flag=True, help="Export as Markdown.")
@click.option("--json", "as_json", is_flag=True, help="Export as JSON.")
@click.option("--brief", is_flag=True, help="Sum up the latest conversation, for another to go on from.")
@click.option("--budget", type=click.IntRange(100), metavar="TOKENS", help=f"Of the brief.  [default: {_BUDGET}]")
@store_options
def history(
    name: str | None,
    query: str | None,
    project: str | None,
    everywhere: bool,
    limit: int | None,
    markdown: bool,
    as_json: bool,
    brief: bool,
    budget: int | None,
    store: str | None,
    user: str,
    home: Path | None,
) -> None:
    """List, search and export the turns of earlier conversations.

    An ID is that of a turn, a conversation or a session.
    """
    from pager.reports import history_text
    from pager.reports.inventory import Inventory

    brief = brief or budget is not None
    if [markdown, as_json, brief].count(True) > 1 or (brief and query is not None):
        raise click.UsageError("Choose one of --markdown, --json and --brief. A brief takes no --search.")
    if query is not None and not query.strip():
        raise click.UsageError("There is nothing to search for. Give --search a name or some words.")
    most = limit if limit is not None else 0 if (markdown or as_json or name) and not query else _LISTED
    with closing(Inventory(home, store, user)) as inventory:
        records = _read(inventory, name, query, project, None if everywhere else Path.cwd(), most, brief)
    if as_json:
        print_json({"format": FORMAT, "turns": records})
    elif not records:
        click.echo(f"No turn matches. Try fewer words{'' if everywhere else ', or --all'}." if query else _NOTHING)
    elif brief:
        show(history_text.brief(records, budget or _BUDGET))
    elif markdown or (name and len(records) == 1 and not query):
        show("\n".join(map(history_text.markdown, records)))
    else:
        show("\n".join(_listing(records)))


def _read(
    inventory: "Inventory",
    name: str | None,
    query: str | None,
    project: str | None,
    here: Path | None,
    most: int,
    brief: bool,
) -> "list[TurnRecord]":
    from pager.dialects.known import DIALECTS
    from pager.memory.reading import Reader
    from pager.reports import history
    from pager.store.transaction import Transaction

    def read(transaction: Transaction) -> "list[TurnRecord]":
        reader = Reader(transaction, DIALECTS.named)
        if query:
            return list(history.matching(reader, among, query.strip(), most or sys.maxsize // 4))
        if brief or turn:
            latest = max(among, key=lambda each: (not among[each].agent, among[each].used))
            last = turn or len(among[latest].sizes)
            places = [(latest, number) for number in range(1 if brief else last, last + 1)]
        else:
            places = history.newest(reader, among, most)
        return [record for place in places if (record := history.turn_record(reader, *place))]

    match = _TURN_ID.fullmatch(name or "")
    conversation, turn = (match[1], int(match[2])) if match else (name, 0)
    among = history.select(inventory, conversation, project, here)
    if turn > (turns := max([len(journal.sizes) for journal in among.values()], default=0)):
        raise UserError(f"There is no turn {name}: that conversation has {count(turns, 'turn')}.")
    if not among:
        return []
    if query:
        history.index_all(inventory.storage, DIALECTS.named, among)
    return inventory.read(read) or []


def _listing(records: "list[TurnRecord]") -> Iterable[str]:
    from pager.core.projects import project_name
    from pager.reports.history_text import NO_PROMPT, clip, minute

    several = len({record.project for record in records}) > 1
    for record in records:
        where = f"{clip(project_name(record.project), 20) or '?':<20}  " if several else ""
        calls = f"{len(record.calls):>3} call{'s' if len(record.calls) != 1 else ' '}"
        prompt = record.request or NO_PROMPT
        request = clip(f"(subagent) {prompt}" if record.agent else prompt, 70)
        yield printable(f"{record.id:<12} {minute(record)}  {where}{calls}  {request}")
        for match in record.matches[:2]:
            yield from (f"    {line[:160]}" for line in match.split("\n"))
