"""Settings files, which may have comments. To add or remove a member changes no other character."""

import json
import re
from typing import Any

_TOKEN = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:[^"\\]|\\.)*"|[^\s\ufeff]', re.DOTALL)


def parse(text: str) -> dict[str, Any]:
    """Raises `ValueError` unless it is an object."""
    words = [token[0] for token in _tokens(text)]
    plain = (word for word, after in zip(words, [*words[1:], ""], strict=False) if word != "," or after not in "]}")
    if not isinstance(settings := json.loads("".join(plain)), dict):
        raise ValueError("it is not an object")
    return settings


def add(text: str, key: str, value: str) -> str:
    """It goes first, where no other line has to change."""
    opening, first = _tokens(text)[:2]
    line = re.search(r"(\r?\n[ \t]*)\Z", text[: first.start()])
    empty = first[0] == "}"
    lead = line[1] if line else ""
    if empty and line:
        lead += "  "
    member = f"{lead}{json.dumps(key)}: {json.dumps(value)}{'' if empty else ','}"
    return text[: opening.end()] + member + text[opening.end() :]


def remove(text: str, key: str, value: str) -> str:
    """Undoes `add`, wherever another program has since moved the member. With another value it is not ours."""
    tokens, depth = _tokens(text), 0
    for before, name, colon, given, after in zip(*[tokens[i:] for i in range(5)], strict=False):
        depth += {"{": 1, "[": 1, "}": -1, "]": -1}.get(before[0], 0)
        if (
            depth == 1
            and (name[0], colon[0], given[0][0]) == (json.dumps(key), ":", '"')
            and json.loads(given[0]) == value
        ):
            start = before.end() if text[before.end() : name.start()].isspace() else name.start()
            if after[0] == ",":
                return text[:start] + text[after.end() :]
            return text[: before.end() - (before[0] == ",")] + text[before.end() : start] + text[given.end() :]
    return text


def _tokens(text: str) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(text) if not token[0].startswith(("//", "/*"))]
