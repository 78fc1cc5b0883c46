from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pager.cli.options import json_option, store_options
from pager.cli.output import json_text, print_json, say
from pager.core.errors import UserError
from pager.core.formatting import columns, count, printable, visible

if TYPE_CHECKING:
    from pager.reports.inventory import Inventory, Listed

limit_option = click.option(
    "--limit", type=click.IntRange(0, 10**9), default=50, metavar="N", help="The most to show; 0 is all.  [default: 50]"
)


def scope_options[F: Callable[..., None]](command: F) -> F:
    one = click.option(
        "--conversation", "-c", metavar="CONVERSATION", help="Only this one: the start of its id or its session's."
    )
    project = click.option("--project", metavar="PROJECT", help="Only this one: its folder, or that folder's name.")
    return one(project(store_options(json_option(command))))


@contextmanager
def _opened(scope: dict[str, Any]) -> Iterator[tuple["Inventory", list["Listed"]]]:
    from pager.reports.inventory import Inventory

    with closing(Inventory(scope["home"], scope["store"], scope["user"])) as inventory:
        yield inventory, inventory.select(scope["conversation"], scope["project"])


@click.group()
def pages() -> None:
    """List, show, search and export what is stored."""


@pages.command()
@limit_option
@scope_options
def conversations(limit: int, as_json: bool, **scope: Any) -> None:
    """List the conversations by title or first prompt, the latest first."""
    from pager.reports.screen import conversation_fields, conversation_rows
    from pager.reports.titles import titled

    with _opened(scope) as (inventory, listed):
        shown, emptiness = titled(inventory, listed[: limit or None]), inventory.emptiness
    if as_json:
        print_json([conversation_fields(each) for each in shown])
    else:
        click.echo("\n".join(columns(conversation_rows(shown), (0, 1, 5, 6))) if shown else printable(emptiness))
    _say_if_cut(len(listed), limit)


@pages.command("list")
@limit_option
@scope_options
def list_pages(limit: int, as_json: bool, **scope: Any) -> None:
    """List pages, the latest first. A page is one tool call with its result."""
    from pager.reports.pages import all_pages

    with _opened(scope) as (inventory, listed):
        none = "No tool call is stored there yet." if listed else inventory.emptiness
        _list((page.brief() for page in all_pages(inventory, listed)), listed, limit, none, as_json=as_json)


@pages.command()
@click.argument("text")
@limit_option
@scope_options
def search(text: str, limit: int, as_json: bool, **scope: Any) -> None:
    """List the pages that hold TEXT, in any case. The exit status is 1 if none does."""
    from pager.reports.pages import search

    if not text:
        raise click.UsageError("Every page holds the empty text. Give some words to look for.")
    with _opened(scope) as (inventory, listed):
        found = (page.brief() | {"match": match} for page, match in search(inventory, listed, text, say))
        any_found = _list(
            found, listed, limit, "No page holds that." if listed else inventory.emptiness, as_json=as_json
        )
    raise SystemExit(not any_found)


@pages.command()
@click.argument("page")
@scope_options
def show(page: str, as_json: bool, **scope: Any) -> None:
    """Show a page whole, by its handle or its tool call's id."""
    from pager.engine.pages.recall import spelt_arguments
    from pager.reports.pages import find_page

    with _opened(scope) as (inventory, listed):
        found = find_page(inventory, listed, page)
    fields = found.whole()
    if as_json:
        return print_json(fields)
    title = "Page {handle}: {tool}, call {call} of the conversation {conversation}, {state}".format(**fields)
    media = [f"({count(len(fields['media']), 'attachment')}, which --json gives)"] if fields["media"] else []
    parts = [
        title,
        spelt_arguments(found.entry.tool_call),
        "Error:" if fields["error"] else "Result:",
        fields["result"],
        *media,
    ]
    return click.echo(visible("\n".join(parts)))


@pages.command()
@click.option("--output", "-o", type=click.Path(path_type=Path), metavar="FILE", help="A new file, private to you.")
@scope_options
def export(output: Path | None, as_json: bool, **scope: Any) -> None:
    """Write pages whole, as JSON lines; with --json, as one array."""
    from pager.home.folder import creating
    from pager.reports.pages import all_pages

    with _opened(scope) as (inventory, listed):
        if not listed:
            raise UserError(inventory.emptiness)
        with creating(output) if output else click.open_file("-", "w") as file:
            opening, between, ending = ("[", ",\n", "]\n") if as_json else ("", "\n", "\n")
            file.write(opening)
            written = 0
            for written, page in enumerate(all_pages(inventory, listed), 1):
                if written > 1:
                    file.write(between)
                file.write(json_text(page.whole()))
            file.write(ending if written or as_json else "")
    if output:
        say(f"wrote {count(written, 'page')} to {output}.")


@click.command()
@click.argument("page", metavar="PAGE|PATH")
@scope_options
def pin(page: str, as_json: bool, **scope: Any) -> None:
    """Keep a page or a file in the context through collections.

    PAGE is a handle from `ctxpager pages list`. A PATH is pinned in the latest conversation of its project, unless
    --conversation names another. To pin files and tools in every conversation, see [pins] in the config.
    """
    _set_pin(page, scope, pinned=True, as_json=as_json)


@click.command()
@click.argument("page", metavar="PAGE|PATH")
@scope_options
def unpin(page: str, as_json: bool, **scope: Any) -> None:
    """Let a pinned page or file leave again."""
    _set_pin(page, scope, pinned=False, as_json=as_json)


def _set_pin(name: str, scope: dict[str, Any], *, pinned: bool, as_json: bool) -> None:
    from pager.reports.pinning import set_pin

    with _opened(scope) as (inventory, listed):
        done = set_pin(inventory, listed, name, pinned=pinned)
    if as_json:
        print_json(done.fields())
    else:
        click.echo("\n".join(map(printable, done.lines())))


def _list(found: Iterable[dict[str, Any]], listed: list["Listed"], limit: int, none: str, *, as_json: bool) -> bool:
    from pager.reports.screen import moment

    taken = list(islice(found, limit + 1 if limit else None))
    shown, by_id = taken[: limit or None], {each.id: each for each in listed}
    if as_json:
        print_json(shown)
    elif not shown:
        click.echo(printable(none))
    for name, group in groupby([] if as_json else shown, lambda page: page["conversation"]):
        project = by_id[name].conversation.project
        click.echo(printable(f"Conversation {name}  {moment(by_id[name].used)}  {project}".rstrip()))
        rows = [["  Handle", "Call", "State", "Tokens", "Page"]]
        for page in group:
            state = page["state"]
            if page["pinned"] and state != "pinned":
                state += ", pinned"
            rows.append([f"  {page['handle']}", str(page["call"]), state, f"{page['tokens']:,}", page["line"]])
            rows += [["", "", "", "", f"> {page['match'].strip()}"]] if "match" in page else []
        click.echo("\n".join(columns(rows, (0, 2, 4))))
    _say_if_cut(len(taken), limit)
    return bool(shown)


def _say_if_cut(found: int, limit: int) -> None:
    if 0 < limit < found:
        say(f"these are the latest {limit:,}. --limit 0 shows all.")
