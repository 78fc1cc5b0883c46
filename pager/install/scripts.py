"""The scripts that the settings name. They are plain shell, and outlast the package."""

import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pager.core.processes import python_command
from pager.home.folder import write_private
from pager.install.edits import Edit, changing

_DATA = Path(__file__).parents[1] / "data"
SHIM, CODEX_SHIM, STATUS_LINE = "bin/claude", "bin/codex", "statusline"


def write_scripts(folder: Path, home: Path, edits: Sequence[Edit], *, base_url: bool, codex: bool) -> None:
    connect = [*python_command("pager.install.connect"), str(home), "base-url" if base_url else "auto"]
    status_line = (_DATA / "statusline.sh").read_text().replace("@HOME@", shlex.quote(str(home)))
    lines = "".join(
        f"\n{edit.path}\n    {edit.shown}\n" for edit in sorted(edits, key=lambda edit: edit.is_status_line)
    )
    if any(edit.is_status_line for edit in edits):
        lines += (
            "    If a command of your own follows that script, in quotes, keep the setting with that command alone.\n"
        )
    texts = {
        "launch": (_DATA / "launch.sh").read_text().replace("@CONNECT@", shlex.join(connect)),
        SHIM: (_DATA / "shim.sh").read_text().replace("@LAUNCH@", shlex.quote(str(folder / "launch"))),
        STATUS_LINE: status_line.replace("@PYTHON@", shlex.quote(sys.executable)),
        "README": "`ctxpager install` mends these scripts, and `ctxpager uninstall` removes them.\n"
        f"Without ctxpager, first take these lines out of their files, and then delete this folder.\n{lines}",
    }
    if codex or (folder / CODEX_SHIM).exists():
        texts[CODEX_SHIM] = texts[SHIM]
    with changing(folder):
        for name, text in texts.items():
            write_private(folder / name, text.encode(errors="surrogateescape"), 0o600 if name == "README" else 0o700)


def remove_scripts(folder: Path) -> None:
    with changing(folder):
        for name in ("launch", SHIM, CODEX_SHIM, STATUS_LINE, "README", "installed.json"):
            (folder / name).unlink(missing_ok=True)
    with suppress(OSError):  # they hold something of the user's
        for empty in (folder / "bin", folder, folder.parent):
            empty.rmdir()
