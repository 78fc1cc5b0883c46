"""The list of conversations on the first page: filtered, sorted and cut into parts."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pager.core.formatting import SHORT_ID, count, shortened
from pager.reports import screen
from pager.reports.dashboard.content import Content
from pager.reports.dashboard.known_titles import KnownTitles
from pager.reports.inventory import Listed

_LARGEST_PART = 200
_TITLE_WIDTH = 100

_ORDERS: dict[str, Callable[[Listed], Any]] = {
    "name": lambda each: (each.title or each.id).casefold(),
    "used": lambda each: each.used,
    "requests": lambda each: each.totals.requests,
    "bill": lambda each: each.totals.figures().saved or 0,
    "faults": lambda each: each.totals.faults,
    "project": lambda each: each.conversation.project.casefold(),
}
"""What the columns of `screen.conversation_rows` are sorted by, in their order."""


class Wanted(NamedTuple):
    """The query, as it stands in an address. Whatever makes no sense there gets the nearest that does."""

    find: str = ""  # words that must all occur in a conversation's title, id, session or project
    sort: str = ""  # a key of `_ORDERS`, with a minus for the largest first
    part: str = ""  # counted from 1
    size: str = ""  # of a part


def listing(listed: Sequence[Listed], titles: KnownTitles, wanted: Wanted) -> Content:
    """The rows of one part, and what the page needs to lead to the others."""
    words = wanted.find.casefold().split()
    sort = wanted.sort if wanted.sort.removeprefix("-") in _ORDERS else "-used"
    column = sort.removeprefix("-")
    needs_all_titles = bool(words) or column == "name"
    untitled = titles.look_for(listed) if needs_all_titles else 0
    matching = [each for each in titles.given_to(listed) if all(word in _searched(each) for word in words)]
    matching.sort(key=_ORDERS[column], reverse=sort.startswith("-"))

    size = _number(wanted.size, most=_LARGEST_PART, otherwise=_LARGEST_PART)
    parts = max(math.ceil(len(matching) / size), 1)
    part = _number(wanted.part, most=parts, otherwise=1)
    start = (part - 1) * size
    shown = matching[start : start + size]
    if not needs_all_titles:
        untitled = titles.look_for(shown)
        shown = titles.given_to(shown)

    extent = f"{start + 1:,} to {start + len(shown):,} of {count(len(matching), 'conversation')}"
    return {
        "conversations": screen.conversation_rows(shown),
        "unlisted": len(matching) - len(shown),
        "listing": {
            "names": [[shortened(each.title, _TITLE_WIDTH), each.id[:SHORT_ID]] for each in shown],
            "untitled": untitled,  # the page asks again at once until there are none
            "orders": list(_ORDERS),
            "sort": sort,
            "part": part,
            "parts": parts,
            "extent": extent if shown else "",
        },
    }


def _searched(listed: Listed) -> str:
    return " ".join([listed.title, listed.id, *listed.sessions, listed.conversation.project]).casefold()


def _number(text: str, *, most: int, otherwise: int) -> int:
    return min(max(int(text[:9]), 1), most) if text.isdecimal() else otherwise
