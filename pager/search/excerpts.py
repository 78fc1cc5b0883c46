"""Showing where a search matched."""

import re
from collections.abc import Iterator

_AROUND = 2  # lines before and after a match
_REACH = 300  # characters before and after it, where lines are long


def excerpts(text: str, pattern: str) -> Iterator[str]:
    """The lines around each match, under the number of the first."""
    end = 0
    for match in re.finditer(pattern, text):
        if match.end() <= end:
            continue
        before = text[max(match.start() - _REACH, 0) : match.start()].split("\n")[-_AROUND - 1 :]
        after = "\n".join(text[match.end() : match.end() + _REACH].split("\n")[: _AROUND + 1])
        end = match.end() + len(after)
        yield f"[line {text.count('\n', 0, match.start()) + 2 - len(before)}]\n{'\n'.join(before)}{match[0]}{after}"
