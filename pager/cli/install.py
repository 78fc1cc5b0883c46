import os
from pathlib import Path

import click

from pager.cli.options import base_url_option, home_option, yes_option
from pager.cli.output import confirm
from pager.core.errors import require_posix
from pager.core.formatting import printable


@click.command()
@base_url_option
@home_option
@yes_option
def install(base_url: bool, home: Path | None, yes: bool) -> None:
    """Page plain `claude`, editors and background agents too.

    It shows each change to your settings, and asks. One shared proxy then starts on demand.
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
            if all(edit.path != other.path for other in done):
                done.append(edit)
        elif objection := places.objection(edit):
            _tell(f"Leave {edit.path} alone, because {objection}. For {edit.purpose} it needs:", f"  {edit.shown}")
        else:
            _tell(f"Add to {edit.path}, for {edit.purpose}:", f"+ {edit.shown}")
            new.append(edit.prepared())
    confirm("Make these changes?", yes)
    # In this order, whatever interrupts us, no setting names a missing script and `uninstall` knows of each.
    scripts.write_scripts(folder, locate_home(home), done + new, base_url=base_url)
    edits.record(folder, done + new)
    for edit in new:
        edit.apply()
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
    known = {edit.path: edit for edit in (*places.wanted(os.environ), *edits.recorded(folder))}
    applied = [edit for edit in known.values() if edit.is_applied()]
    for edit in applied:
        _tell(f"Remove from {edit.path}:", f"- {edit.shown}")
    _tell(f"Delete the scripts in {folder}")
    click.echo("A long conversation may not fit without ctxpager: run /compact in it first, or resume it with `run`.")
    confirm("Make these changes?", yes)
    for edit in reversed(applied):
        edit.undo()
    scripts.remove_scripts(folder)
    click.echo("Uninstalled. Running agents keep their proxy until they end. In open terminals, run: hash -r")


def _tell(line: str, *details: str) -> None:
    click.echo("\n    ".join(map(printable, (line, *details))))
