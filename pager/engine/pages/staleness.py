"""Whether a page still shows its file as it is. We see only tool calls, so a command or another agent is a *may*."""

from collections.abc import Sequence

from pager.core import traits
from pager.engine.pages import commands, ledger
from pager.engine.pages.entry import Entry
from pager.engine.pages.files import files_of, is_same_file, path_given, plain_path

_READ_AGAIN = "Read it again before you rely on this or edit it."


def staleness(entry: Entry, entries: Sequence[Entry], *, among_agents: bool) -> str:
    """What the model must know before it trusts a page. Empty if nothing seems to have touched its file.

    `entries` are all the pages, newest first. `among_agents` says that other agents may be at work unseen.
    """
    searched = [plain_path(path_given(entry))] if entry.action == "search" and "." in path_given(entry)[1:] else []
    if entry.error or not (files := files_of(entry) or searched):
        return ""
    place = next((index for index, other in enumerate(entries) if other.identity == entry.identity), 0)
    later = [other for other in entries[:place] if not other.forgotten]
    for other in later:
        if any(_has_changed(entry, file, other) for file in files):
            return f"Its file has changed since: see {other.handle}. {_READ_AGAIN}"
    for other in later:
        if any(_may_change(file, other) for file in files):
            return f"Its file may have changed since, by {other.handle} ({ledger.heading(other)}). {_READ_AGAIN}"
    if among_agents or any(_runs_in_background(other) for other in entries):
        return f"Another agent of this session may have changed its file since. {_READ_AGAIN}"
    return ""


def _has_changed(entry: Entry, file: str, later: Entry) -> bool:
    if later.error:
        return False
    if later.action in ("edit", "write"):
        return any(is_same_file(file, other) for other in _files_changed(later))
    if later.action != "read" or later.tool_call.arguments != entry.tool_call.arguments:
        return False
    is_other_text = traits.before_reminder(entry.result.text) != traits.before_reminder(later.result.text)
    return is_other_text and not (later.unchanged or entry.unchanged)


def _files_changed(edit: Entry) -> list[str]:
    return [
        plain_path(path) for path in traits.tool(edit.tool).targets_in(edit.tool_call.arguments) or [path_given(edit)]
    ]


def _may_change(file: str, later: Entry) -> bool:
    if later.action == "run":
        return commands.may_change(file, later.command)
    is_unknown_tool = later.action == "other" and not traits.is_known_tool(later.tool) and not files_of(later)
    return later.action == "delegate" or (is_unknown_tool and file.rpartition("/")[2] in later.tool_call.text)


def _runs_in_background(entry: Entry) -> bool:
    return entry.action == "delegate" and not (entry.is_brief or entry.error)
