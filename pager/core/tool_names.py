"""What can be read from a tool's name, and how text is cut into words."""

import re
import unicodedata

_MCP = re.compile(r"mcp__(.+?)__(.+)", re.DOTALL)
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, kana, Han and Hangul
_WORD = re.compile(rf"([{_UNSPACED}]+)|[^\W_{_UNSPACED}]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_FUNCTION_WORDS = re.compile(
    "a|an|and|any|are|as|at|be|by|can|for|from|i|if|in|into|is|it|its|like|mcp|me|my|of|on|or|our|that|the|their"
    "|this|to|will|with|you|your"
)


def split_name(name: str) -> tuple[str, str]:
    """The server, which is empty for one of the agent's own tools, and the tool's name there."""
    found = _MCP.fullmatch(name)
    return (found[1], found[2]) if found else ("", name)


def is_mcp(name: str) -> bool:
    return bool(_MCP.fullmatch(name))


def words(text: str) -> list[str]:
    """In lower case, with identifiers taken apart. A script without spaces gives every pair of characters."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    found = []
    for match in _WORD.finditer(_HUMP.sub(" ", text).casefold()):
        if run := match[1]:
            found += [run[start : start + 2] for start in range(max(len(run) - 1, 1))]
        elif not _FUNCTION_WORDS.fullmatch(match[0]):
            found.append(match[0])
    return found
