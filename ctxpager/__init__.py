"""ctxpager's Python interface: `ctxpager.replay(paths)`. docs/python.md is the guide.

This is also where every process of ours starts. A user's project may have a `pager` of its own and be on PYTHONPATH.
No project has this name, so from here we can make sure of ours. See `pager/__init__.py` for the other packages.
"""

import os
import sys

_ROOT = os.path.dirname(os.path.dirname(__file__))  # noqa: PTH120 (`--help` does not wait for pathlib)


def _import_ours(name: str) -> None:
    """Import a package from our own folder, whatever else on the path has its name."""
    sys.path.insert(0, _ROOT)
    try:
        __import__(name)
    finally:
        del sys.path[0]


def _refuse_namesake(name: str) -> None:
    """A process has only one module of each name, so one of the user's that was imported first hides ours."""
    module = sys.modules[name]
    folders = map(os.path.realpath, getattr(module, "__path__", ()))
    if os.path.realpath(os.path.join(_ROOT, name)) not in folders:  # noqa: PTH118
        raise ImportError(f"ctxpager needs its own package {name!r}, but {module!r} was imported first. Rename that.")


_import_ours("pager")

__all__ = ["CallRow", "ConversationRow", "FaultRow", "ProjectRow", "Result", "UserError", "replay"]

TYPE_CHECKING = False  # nor does it wait for `typing`
if TYPE_CHECKING:
    from pager.core.errors import UserError
    from replay.library import Result, replay
    from replay.measures.items import CallRow, FaultRow
    from replay.reports.rows import ConversationRow, ProjectRow
else:

    def __getattr__(name: str) -> object:
        """The interface brings the whole engine with it, so it is imported when it is first used."""
        if name not in __all__:
            raise AttributeError(f"module 'ctxpager' has no attribute {name!r}")
        for package in ("pager", "policies", "traces", "replay"):
            _import_ours(package)
            _refuse_namesake(package)
        from replay import library

        return getattr(library, name)

    def __dir__() -> list[str]:
        return __all__
