"""What the hooks of our plugin for Claude Code run. The agent shows the answer to the user, and not to the model.

One hook runs at the end of every turn, so the store is opened only for a slash command.
"""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from pager.core.formatting import count, thousands
from pager.home.running import told_path
from pager.reports.statusline import agents_home, find_session


def answer(home: Path, told: dict[str, Any]) -> dict[str, Any]:
    """The output of a hook, for its input."""
    if told["hook_event_name"] == "Stop":
        news = _untold_collections(home, told["session_id"])
        return {"systemMessage": news} if news else {}

    from pager.cli.slash_commands import carry_out

    # To block the command is what keeps it from the model, so it costs no call and leaves the history as it is.
    unseen = {"hookEventName": told["hook_event_name"], "suppressOriginalPrompt": True}
    return {"decision": "block", "reason": carry_out(home, told), "hookSpecificOutput": unseen}


def _untold_collections(home: Path, name: str) -> str:
    session = find_session(home, name, None)
    if not session or not session.get("collected"):
        return ""
    mark = told_path(home, session["conversation"])
    with suppress(OSError):  # where it can't be noted, it would be told after every turn
        since = mark.stat().st_mtime if mark.exists() else 0
        if untold := [each for each in session["collected"] if each["time"] > since]:
            mark.touch(0o600)
            pages, tokens = (sum([each[key] for each in untold]) for key in ("pages", "tokens"))
            done = f"ctxpager paged out {count(pages, 'old tool result')} ({thousands(tokens)} tokens)"
            return f"{done}, which the model can recall. /ctxpager:out lists what is out."
    return ""


if __name__ == "__main__":
    sys.stdout.write(json.dumps(answer(agents_home(), json.load(sys.stdin.buffer))))
