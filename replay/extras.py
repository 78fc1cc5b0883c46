"""Libraries that only some commands need."""

from importlib.util import find_spec

from pager.core.errors import UserError

_MODULES = {"api": ("anthropic",), "aws": ("boto3",), "cluster": ("distributed",), "tune": ("optuna", "tomlkit")}


def require(extra: str, user: str) -> None:
    for module in _MODULES[extra]:
        if not find_spec(module):
            raise UserError(f"{user} needs the package {module}. Install it with the extra: ctxpager[{extra}].")
