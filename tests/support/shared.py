"""The processes of the shared proxies in one home."""

import os
from contextlib import suppress

import psutil

from pager.home.running import running
from tests.support.stores import eventually


def keepers(home):
    return [int(path.read_text().split()[1]) for path in home.glob("shared/*/keeper")]


def processes(home):
    """Those whose command line names a folder of this home's `shared`. One that has ended has no command line."""
    start = f"{home / 'shared'}{os.sep}"
    found = psutil.process_iter(["cmdline"])
    return [each for each in found if any(word.startswith(start) for word in each.info["cmdline"] or ())]


def end_pairs(home):
    """Each is stopped first, so that it does not replace its partner."""

    def are_gone():
        found = processes(home)
        for act in (psutil.Process.suspend, psutil.Process.kill):
            for process in found:
                with suppress(psutil.NoSuchProcess):
                    act(process)
        return not found

    eventually(are_gone)
    eventually(lambda: not running(home))
