"""Our place in Claude Code's status line, which has room for only one command.

Where the user has none, our script becomes it. Otherwise their command becomes our script's argument, in the same
place and spelling, so that it can be restored exactly though no copy of it is kept.
"""

import json
import re
from contextlib import suppress
from typing import Any

from pager.launch import jsonc

KEY = "statusLine"
_COMMAND = (KEY, "command")
_QUOTE = r"'|\\u0027"  # in a JSON string


def member(script: str) -> dict[str, str]:
    """The setting for a user who has none. `script` is quoted for the shell."""
    return {"type": "command", "command": script}


def can_join(own: Any) -> bool:
    """Whether a setting of the user's is of the one kind that we know."""
    return isinstance(own, dict) and own.get("type") == "command" and isinstance(own.get("command"), str)


def added(text: str, script: str) -> str:
    """The settings with our script in the status line."""

    def as_argument(own: str) -> str:
        quoted = re.sub(rf"({_QUOTE})|\\.", lambda found: f"'\\\"{found[1]}\\\"'" if found[1] else found[0], own)
        return f"{json.dumps(script)[1:-1]} '{quoted}'"

    if KEY in jsonc.parse(text):
        return jsonc.respell(text, _COMMAND, as_argument)
    return jsonc.add(text, KEY, member(script))


def removed(text: str, script: str) -> str:
    """Undoes `added`, also after the agent has written the file anew."""

    def own_command(command: str) -> str:
        for spelling in (json.dumps(script), json.dumps(script, ensure_ascii=False)):
            if found := re.fullmatch(rf"""{re.escape(spelling[1:-1])} '((?:[^']|'\\"(?:{_QUOTE})\\"')*)'""", command):
                return re.sub(rf"""'\\"({_QUOTE})\\"'""", r"\1", found[1])
        return command

    with suppress(ValueError, RecursionError):
        setting: Any = jsonc.parse(text).get(KEY)
        if can_join(setting) and setting["command"] == script:  # with whatever padding the user has given it since
            return jsonc.remove(text, KEY, setting)
    return jsonc.respell(text, _COMMAND, own_command)
