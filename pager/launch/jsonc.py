"""Settings files, which may have comments. To add or remove a member changes no other character."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

_TOKEN = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:[^"\\]|\\.)*"|[^\s\ufeff]', re.DOTALL)


def parse(text: str) -> dict[str, Any]:
    """Raises `ValueError` unless it is an object."""
    words = [token[0] for token in _tokens(text)]
    plain = (word for word, after in zip(words, [*words[1:], ""], strict=False) if word != "," or after not in "]}")
    if not isinstance(settings := json.loads("".join(plain)), dict):
        raise ValueError("it is not an object")
    return settings


def add(text: str, key: str, value: object) -> str:
    """It goes first, where no other line has to change."""
    opening, first = _tokens(text)[:2]
    line = re.search(r"(\r?\n[ \t]*)\Z", text[: first.start()])
    empty = first[0] == "}"
    lead = line[1] if line else ""
    if empty and line:
        lead += "  "
    member = f"{lead}{json.dumps(key)}: {json.dumps(value)}{'' if empty else ','}"
    return text[: opening.end()] + member + text[opening.end() :]


def remove(text: str, key: str, value: object) -> str:
    """Undoes `add`, wherever another program has since moved the member. With another value it is not ours."""
    tokens = _tokens(text)
    for first, last in _values(tokens, [key]):
        before, name, given, after = tokens[first - 3], tokens[first - 2], tokens[last], tokens[last + 1]
        with suppress(ValueError):
            if parse(f"{{{text[name.start() : given.end()]}}}") != {key: value}:
                continue
            start = before.end() if text[before.end() : name.start()].isspace() else name.start()
            if after[0] == ",":
                return text[:start] + text[after.end() :]
            return text[: before.end() - (before[0] == ",")] + text[before.end() : start] + text[given.end() :]
    return text


def respell(text: str, keys: Sequence[str], change: Callable[[str], str]) -> str:
    """Change the string under these keys, if there is one. `change` gets what stands between its quotes."""
    tokens = _tokens(text)
    for first, _ in _values(tokens, keys)[-1:]:
        if (string := tokens[first])[0].startswith('"'):
            return text[: string.start() + 1] + change(string[0][1:-1]) + text[string.end() - 1 :]
    return text


def _values(tokens: Sequence[re.Match[str]], keys: Sequence[str]) -> list[tuple[int, int]]:
    """The numbers of the first and last token of each value under these keys."""
    wanted, found = [json.dumps(key) for key in keys], []
    members: list[tuple[str, int]] = []  # for each open bracket: the name of its current member, and its value's start
    for number, token in enumerate(tokens):
        if token[0] in ("{", "["):
            members.append(("", 0))
        elif token[0] == ":" and members:
            members[-1] = (tokens[number - 1][0], number + 1)
        elif token[0] in (",", "}", "]") and members:
            if [name for name, _ in members] == wanted:
                found.append((members[-1][1], number - 1))
            members[-1:] = [("", 0)] if token[0] == "," else []
    return found


def _tokens(text: str) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(text) if not token[0].startswith(("//", "/*"))]
