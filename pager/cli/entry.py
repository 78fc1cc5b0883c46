"""Where the `ctxpager` command starts. The overview and the status line don't wait for click to load."""

import sys


def main() -> None:
    if sys.argv[1:] in (["--help"], ["-h"]):
        from pager.cli.overview import overview

        sys.stdout.write(overview())
        return
    if sys.argv[1:2] == ["statusline"]:
        from pager.reports import statusline

        if statusline.show_plainly_asked(sys.argv[2:]):
            return

    from pager.cli.main import main as commands

    commands(prog_name="ctxpager")
