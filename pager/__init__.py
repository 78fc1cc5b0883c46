"""The engine, its wire dialects and page store, the proxy around them, and the command line."""

import os
import sys
from importlib.machinery import PathFinder

_PACKAGES = ("pager", "policies", "replay", "traces")


def _prefer_our_packages() -> None:
    """Move to the end of the import path each folder that has something else under one of our names.

    The names are common, and `PYTHONPATH=.` would have us run a user's own code. Their folder stays on the path, since
    it may hold their policy, and the environment stays as it is, since the agent inherits it.
    """
    root = os.path.dirname(os.path.dirname(__file__))  # noqa: PTH120 (`--help` does not wait for pathlib)
    if root not in sys.path:
        sys.path.append(root)
    for folder in dict.fromkeys(sys.path):
        if folder != root and any(PathFinder.find_spec(name, [folder]) for name in _PACKAGES):
            sys.path[:] = [*[other for other in sys.path if other != folder], folder]


_prefer_our_packages()
