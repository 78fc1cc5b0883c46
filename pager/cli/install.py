import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pager.cli.options import base_url_option, home_option, yes_option
from pager.cli.output import confirm
from pager.core.errors import require_posix
from pager.core.formatting import printable

if TYPE_CHECKING:
    from pager.install.edits import Edit


@click.command()
@click.option("--no-statusline", is_flag=True, help="Leave Claude Code's status line as you have it.")
@base_url_option
@home_option
@yes_option
def install(no_statusline: bool, base_url: bool, home: Path | None, yes: bool) -> None:
    """Page plain `claude` and `codex`, editors and background agents too.

    It shows each change to your settings, and asks. One shared proxy then starts on demand. It also offers to show
    ctxpager's line in Claude Code's status line, after your own if you have one.
    """
    require_posix("install")

    from pager.home.folder import locate_home
    from pager.install import edits, places, scripts

    folder = places.scripts_folder(os.environ)
    done = [edit for edit in edits.recorded(folder) if edit.is_applied()]
    new = []
    _tell(f"Write scripts in {folder}, which keep pages in {locate_home(home)}")
    for edit in places.wanted(os.environ):
        if edit.is_applied():
            _tell(f"Keep {edit.path}, which is set up for {edit.purpose}")
            if all(edit.place != other.place for other in done):
                done.append(edit)
        elif edit.is_status_line and no_statusline:
            continue
        elif objection := places.objection(edit):
            if edit.is_status_line:
                _tell(f"Leave the status line in {edit.path} alone, because {objection}.")
            else:
                _tell(f"Leave {edit.path} alone, because {objection}. For {edit.purpose} it needs:", f"  {edit.shown}")
        else:
            _tell(f"Add to {edit.path}, for {edit.purpose}:", f"+ {_change(edit)}")
            new.append(edit)
    confirm("Make these changes?", yes)
    if any(edit.is_status_line for edit in new) and not yes and not _wants_status_line():
        new = [edit for edit in new if not edit.is_status_line]
    # In this order, whatever interrupts us, no setting names a missing script and `uninstall` knows of each.
    codex = places.has_codex(os.environ)
    scripts.write_scripts(folder, locate_home(home), done + new, base_url=base_url, codex=codex)
    edits.record(folder, done)
    for edit in new:
        done.append(edit.prepared())  # only now, since two edits may be of one file
        edits.record(folder, done)
        done[-1].apply()
    click.echo("Installed. Open a new terminal, and reload your editor. To undo this: ctxpager uninstall")


@click.command()
@yes_option
def uninstall(yes: bool) -> None:
    """Undo `install`, and restore your settings.

    Whatever else you have changed in them stays, and so do the stored pages.
    """
    from pager.install import edits, places, scripts

    folder = places.scripts_folder(os.environ)
    if not (folder / "launch").exists() and not edits.recorded(folder):
        click.echo("ctxpager is not installed in your settings, so there is nothing to undo.")
        return
    known = {edit.place: edit for edit in (*places.wanted(os.environ), *edits.recorded(folder))}
    applied = [edit for edit in known.values() if edit.is_applied()]
    for edit in applied:
        _tell(f"Remove from {edit.path}:", f"- {_change(edit)}")
    _tell(f"Delete the scripts in {folder}")
    click.echo("A long conversation may not fit without ctxpager: run /compact in it first, or resume it with `run`.")
    confirm("Make these changes?", yes)
    for edit in reversed(applied):
        edit.undo()
    scripts.remove_scripts(folder)
    for path in dict.fromkeys(edit.path for edit in known.values() if edit.is_status_line):
        if str(folder / scripts.STATUS_LINE) in edits.read(Path(path)):
            _tell(f"You have changed the status line in {path}, and it still names our script. Take that out.")
    click.echo("Uninstalled. Running agents keep their proxy until they end. In open terminals, run: hash -r")


def _tell(line: str, *details: str) -> None:
    click.echo("\n    ".join(map(printable, (line, *details))))


def _change(edit: "Edit") -> str:
    from pager.install.places import has_own_line

    return f"{edit.value}, put before your own status line's command, which stays" if has_own_line(edit) else edit.shown


def _wants_status_line() -> bool:
    """Only a person is asked a second question: a script has just one answer ready."""
    return not os.isatty(0) or click.confirm("The status line too? It shows what paging saves.", default=True, err=True)
