"""Starting another process of ours."""

import sys


def python_command(module: str) -> list[str]:
    """What runs this module of ours, whatever the current folder and PYTHONPATH have under the same names."""
    return [sys.executable, "-P", "-m", "ctxpager.module", module]
