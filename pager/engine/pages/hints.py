"""Hints: with a recall the model can ask to keep a page, or release one. The policy decides; this bounds the asking."""

from collections.abc import Iterable, Mapping
from typing import Any

from pager.engine.pages.entry import Entry
from policies.interface import Hint

MAX_KEPT = 8  # pages
MAX_KEPT_TOKENS = 30_000


def hint_in(arguments: Mapping[str, Any]) -> Hint:
    """What a recall's arguments ask for."""
    word = str(arguments.get("then")).strip().lower()
    return "keep" if word == "keep" else "release" if word == "release" else ""


class Hints:
    """Sets `hint` and `hinted` on pages. Where too many are to be kept, the oldest requests lapse."""

    def __init__(self) -> None:
        self._kept: list[Entry] = []

    def note(self, pages: Iterable[Entry], hint: Hint, call: int) -> None:
        """Take the model's word on these pages."""
        for page in pages:
            page.hint, page.hinted = hint, call
            self._kept = [kept for kept in self._kept if kept is not page]
            if hint == "keep":
                self._kept.append(page)
        self.bound()

    def bound(self) -> None:
        """Let requests lapse until the rest fit. A recall's size is known only once it has been answered."""
        while len(self._kept) > MAX_KEPT or sum([page.shown.tokens for page in self._kept]) > MAX_KEPT_TOKENS:
            too_large = [page for page in self._kept if page.shown.tokens > MAX_KEPT_TOKENS]
            lapsed = (too_large or self._kept)[0]
            self._kept.remove(lapsed)
            lapsed.hint = ""
