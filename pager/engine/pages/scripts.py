"""Scripts: Codex's default model calls every tool from JavaScript. This finds what one ran, and what that printed."""

import json
import re
from contextlib import suppress

_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`(?:[^`\\]|\\.)*`"""
_COMMAND = re.compile(rf"""\b(?:cmd|command|chars)["']?\s*:\s*({_STRING})""", re.DOTALL)
_PATCHED = re.compile(r"\*\*\* (?:Add|Update|Delete) File: ((?:(?!\\n)[^\n\"'`])+)")
_TOOL = re.compile(r"\btools\.(\w+)\(")
_HEADER = re.compile(r"\A(?:Script|Chunk ID:|Exit code:) [^\n]*\n(?:[^\n]{0,80}\n){0,4}?Output:(?:\n+|\Z)")
_PRINTED_OBJECT = re.compile(r'(?<!\\)"output": ?("(?:[^"\\]|\\.)*")')


def commands(script: str) -> str:
    """One a line, and a patch as the files that it changes. Failing that, the tools that it calls, or else itself."""
    found = [_unquoted(string) for string in _COMMAND.findall(script)]
    if not found and "exec_command(" in script:  # the commands are in variables
        found = [text for text in map(_unquoted, re.findall(_STRING, script)) if " " in text]
    if patched := _PATCHED.findall(script):
        found.append(" ".join(["apply_patch", *dict.fromkeys(patched)]))
    return "\n".join(filter(None, found)) or ", ".join(dict.fromkeys(_TOOL.findall(script))) or script


def printed(result: str) -> str:
    """A result without the client's header, and without the JSON around each command's output."""
    body = _HEADER.sub("", result)
    is_wrapped = body.startswith('{"output"') or (body != result and body.startswith(("{", "[")))
    outputs = _PRINTED_OBJECT.findall(body) if is_wrapped else []
    return "\n".join(map(_unquoted, outputs)) if outputs else body


def header_lines(result: str) -> int:
    """How many lines the client has put before a command's output."""
    header = _HEADER.match(result)
    return header[0].count("\n") if header else 0


def _unquoted(string: str) -> str:
    with suppress(ValueError):
        return str(json.loads(string))
    return string[1:-1]
