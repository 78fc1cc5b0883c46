"""Showing where a search matched."""

import re
from collections.abc import Iterator

_AROUND = 2  # lines before and after a match
_REACH = 300  # characters before and after it, where lines are long


def excerpts(text: str, pattern: str, first: int = 1) -> Iterator[str]:
    """An excerpt for each match that the last excerpt does not show."""
    shown = 0
    for match in re.finditer(pattern, text):
        if match.end() > shown:
            shown = match.end() + len(_after(text, match.end()))
            yield excerpt(text, match.start(), match.end(), first)


def excerpt(text: str, start: int, end: int, first: int = 1) -> str:
    """The lines around a span, under the number of the first. The text's own first line has the number `first`."""
    before = text[max(start - _REACH, 0) : start].split("\n")[-_AROUND - 1 :]
    number = max(first + text.count("\n", 0, start) + 1 - len(before), 1)
    return f"[line {number}]\n{'\n'.join(before)}{text[start:end]}{_after(text, end)}"


def _after(text: str, end: int) -> str:
    return "\n".join(text[end : end + _REACH].split("\n")[: _AROUND + 1])
