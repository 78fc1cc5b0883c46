"""The `/ctxpager:` commands in Claude Code. Each is about the conversation in which it is typed."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from pager.core.errors import UserError
from pager.core.formatting import SHORT_ID, columns, count, printable, shortened, thousands
from pager.home.switch import ALL
from pager.reports.inventory import Inventory, Listed
from pager.reports.pages import all_pages
from pager.reports.pinning import set_pin

_LISTED = 20  # pages
_LINE_LENGTH = 90
_OFF = "Paging is off for this conversation, until you type /ctxpager:on."


def carry_out(home: Path, told: dict[str, Any]) -> str:
    """Do the command in a hook's input, and return what to tell the user."""
    command, argument = told["command_name"].removeprefix("ctxpager:"), (told.get("command_args") or "").strip()
    try:
        with closing(Inventory(home)) as inventory:
            listed = _conversations(inventory, told["session_id"])
            if command in ("off", "on"):
                lines = [_switch(inventory, listed, is_on=command == "on")]
            elif command in ("pin", "unpin"):
                lines = list(set_pin(inventory, listed, _name(command, argument), pinned=command == "pin").lines())
            else:
                lines = list(_what_is_out(inventory, listed[0]))
    except UserError as error:
        lines = [str(error)]
    return "\n".join(map(printable, lines))


def _conversations(inventory: Inventory, session: str) -> list[Listed]:
    """The session's own conversation first, and then its subagents'."""
    if not (found := [each for each in inventory.conversations() if session in each.sessions]):
        raise UserError("ctxpager has seen no request of this session yet. Send a prompt first.")
    return sorted(found, key=lambda each: bool(each.conversation.agent))


def _name(command: str, argument: str) -> str:
    """As the agent completes a path, it has an @ before it, and quotes if it has a space."""
    if not (name := argument.removeprefix("@").strip("\"'")):
        raise UserError(f"Name a file or a page, as in: /ctxpager:{command} src/main.py")
    return name


def _switch(inventory: Inventory, listed: list[Listed], *, is_on: bool) -> str:
    names = [each.id for each in listed]
    if not is_on:
        inventory.switch_off(names)
        return f"{_OFF} What is out stays out, and can be recalled."
    if ALL in inventory.switched_off():
        raise UserError("Paging is off for all conversations. To switch it on, run `ctxpager on` in a terminal.")
    inventory.switch_on(names)
    return "Paging is on for this conversation."


def _what_is_out(inventory: Inventory, listed: Listed) -> Iterator[str]:
    pages = [page.brief() for page in all_pages(inventory, [listed]) if page.state != "earlier"]
    out = [page for page in pages if page["state"] == "out"]
    project = listed.conversation.project
    if listed.id in inventory.switched_off():
        yield _OFF
    if not out:
        yield f"Nothing is paged out. The context has all of this conversation's {count(len(pages), 'tool result')}."
    else:
        size = thousands(sum([page["tokens"] for page in out]))
        yield f"Paged out: {len(out):,} of {count(len(pages), 'tool result')}, about {size} tokens."
        yield from _table(out, project)
    if pinned := [page for page in pages if page["pinned"]]:
        yield "Pinned:"
        yield from _table(pinned, project)
    if len(out) > _LISTED:
        yield f"Those are the latest {_LISTED}. For all, run: ctxpager pages list -c {listed.id[:SHORT_ID]} --limit 0"


def _table(pages: list[dict[str, Any]], project: str) -> list[str]:
    rows = []
    for page in pages[:_LISTED]:
        line = page["line"].replace(f" {project}/", " ") if project else page["line"]
        rows.append([page["handle"], f"{page['tokens']:,}", shortened(line, _LINE_LENGTH)])
    return columns(rows, left=(0, 2))
