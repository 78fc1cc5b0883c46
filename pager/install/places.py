"""The ways in: the shell's PATH, the agent's own launcher setting and status line, and each editor's."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from pager.home.folder import expanded
from pager.install import status_line
from pager.install.edits import Edit, read
from pager.install.scripts import STATUS_LINE
from pager.launch import jsonc
from pager.launch.agents import CLAUDE_CODE

EDITORS = ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")
REMOTE_EDITORS = (".vscode-server", ".vscode-server-insiders", ".cursor-server")
_MARK = "# added by `ctxpager install`"


def scripts_folder(environ: Mapping[str, str]) -> Path:
    """Apart from the home and the package, so that deleting either leaves the agent able to start."""
    return _config(environ) / "ctxpager"


def wanted(environ: Mapping[str, str]) -> Iterator[Edit]:
    folder = scripts_folder(environ)
    launch = str(folder / "launch")
    yield from _shell(folder / "bin", environ)
    settings = expanded(environ.get(CLAUDE_CODE.folder[0]) or CLAUDE_CODE.folder[1]).absolute()
    # Unlike the variable of the same meaning, this key gives way to an organisation's own launcher.
    wrapper = json.dumps([launch, "--as-is"])
    yield Edit(path=str(settings / "settings.json"), key="processWrapper", value=wrapper, purpose="background agents")
    script = shlex.quote(str(folder / STATUS_LINE))
    yield Edit(path=str(settings / "settings.json"), key=status_line.KEY, value=script, purpose="the status line")
    applications = Path.home() / "Library" / "Application Support" if sys.platform == "darwin" else _config(environ)
    editors = [applications / name / "User" for name in EDITORS]
    for editor in [*editors, *[Path.home() / name / "data" / "Machine" for name in REMOTE_EDITORS]]:
        if editor.is_dir():
            path = str(editor / "settings.json")
            yield Edit(path=path, key="claudeCode.claudeProcessWrapper", value=launch, purpose="the editor")


def has_codex(environ: Mapping[str, str]) -> bool:
    """For one who has none, a script of that name would only mislead other programs."""
    ours = str(scripts_folder(environ) / "bin")
    path = os.pathsep.join([each for each in environ.get("PATH", "").split(os.pathsep) if each != ours])
    return bool(shutil.which("codex", path=path))


def has_own_line(edit: Edit) -> bool:
    """Whether this edit puts ours beside a status line of the user's, or has done so."""
    with suppress(ValueError, RecursionError):
        return edit.is_status_line and edit.key in jsonc.parse(status_line.removed(read(Path(edit.path)), edit.value))
    return False


def objection(edit: Edit) -> str:
    """Why this file is to be left alone, if it is."""
    path = Path(edit.path)
    if path.exists() and not (os.access(path, os.R_OK | os.W_OK) and path.stat().st_mode & 0o200):
        return "it is read-only"
    if edit.key and (text := read(path)).strip():
        try:
            settings = jsonc.parse(text)
            if edit.is_status_line and "ctxpager statusline" in str(settings.get(edit.key)):
                return "it has ours already"
            if edit.key in settings and not (edit.is_status_line and status_line.can_join(settings[edit.key])):
                return f"it already sets {edit.key}"
        except (ValueError, RecursionError):
            return "it is not valid JSON"
    return ""


def _shell(scripts: Path, environ: Mapping[str, str]) -> Iterator[Edit]:
    home, shell, quoted = Path.home(), Path(environ.get("SHELL", "")).name, shlex.quote(str(scripts))
    line = f'export PATH={quoted}:"$PATH"'
    programs = "`claude` and `codex`" if has_codex(environ) else "`claude`"
    if shell == "fish":
        files, line = [_config(environ) / "fish" / "config.fish"], f"set -gx PATH {quoted} $PATH"
    elif shell == "zsh":
        files = [Path(environ.get("ZDOTDIR") or home) / ".zshrc"]
    else:  # a login file may read .bashrc, and then put the agent's folder in front of ours
        logins = [home / name for name in (".bash_profile", ".bash_login") if shell == "bash"]
        files = [next(filter(Path.exists, logins), home / ".profile")]
        if shell == "bash":
            files.append(home / ".bashrc")
    for path in {path.resolve(): path for path in files}.values():
        yield Edit(path=str(path), value=f"{line}  {_MARK}", purpose=f"{programs} in a terminal")


def _config(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("XDG_CONFIG_HOME") or Path.home() / ".config").absolute()
