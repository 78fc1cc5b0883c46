"""Where the `ctxpager` command starts. The overview and the status line don't wait for click to load."""

import os
import sys
from contextlib import suppress


def main() -> None:
    if sys.argv[1:] in (["--help"], ["-h"]):
        from pager.cli.overview import overview

        with suppress(BrokenPipeError):
            os.write(1, overview().encode())
        return
    if sys.argv[1:2] == ["statusline"]:
        from pager.reports import statusline

        if statusline.show_plainly_asked(sys.argv[2:]):
            return

    from pager.cli.main import main as commands

    commands(prog_name="ctxpager")
