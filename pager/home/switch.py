"""`ctxpager off` and `on`. What is off has an empty file in the home's `off/`, which proxies read at every request."""

import os
from collections.abc import Iterable
from pathlib import Path

from pager.home.folder import private_directory, writing_to

ALL = "all"  # any other name is a conversation's id


class Off(frozenset[str]):
    """The conversations whose plans are frozen."""

    def __contains__(self, conversation: object) -> bool:
        return super().__contains__(ALL) or super().__contains__(conversation)


def switched_off(home: Path) -> Off:
    try:
        return Off(name for name in os.listdir(home / "off") if name.isalnum())  # noqa: PTH208 (at every request)
    except OSError:
        return Off()


def switch_off(home: Path, names: Iterable[str]) -> None:
    with writing_to(home):
        for name in names:
            (private_directory(home / "off") / name).touch(0o600)


def switch_on(home: Path, names: Iterable[str]) -> None:
    with writing_to(home):
        for name in names:
            (home / "off" / name).unlink(missing_ok=True)
