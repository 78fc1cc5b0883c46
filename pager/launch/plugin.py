"""Our plugin for Claude Code, in data/plugin: the `/ctxpager:` commands, and a line after each collection.

It is loaded by a variable, so no setting has to name it, and background sessions inherit it. The model is told nothing
of it, so the prompt and its cache stay as they are.
"""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from pager.home.running import AGENT_HOME
from pager.launch.agent_settings import AgentSettings
from pager.launch.agents import CLAUDE_CODE

_FOLDER = str(Path(__file__).parents[1] / "data" / "plugin")
_PLUGINS = "CLAUDE_CODE_PLUGIN_DIRS"
_FORBIDDEN_BY = "disableSideloadFlags"  # with this managed setting, the agent would refuse to start


def variables(home: Path, arguments: Sequence[str], environ: Mapping[str, str], *, with_plugin: bool) -> dict[str, str]:
    """Those by which the plugin and the status line find this home. Without a person to use it, there is no plugin."""
    found = {AGENT_HOME: str(home)}
    is_headless = not {"-p", "--print"}.isdisjoint(arguments)
    if not with_plugin or is_headless or _FORBIDDEN_BY in AgentSettings(CLAUDE_CODE, arguments, environ).keys:
        return found
    folders = dict.fromkeys([*filter(None, environ.get(_PLUGINS, "").split(os.pathsep)), _FOLDER])
    return found | {_PLUGINS: os.pathsep.join(folders), "CTXPAGER_PYTHON": sys.executable}
