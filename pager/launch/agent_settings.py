"""What an agent's own settings say. Their variables override those of its environment."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pager.home.folder import expanded
from pager.launch.agents import Agent

type Scope = Literal["user", "project", "managed", "flag"]


class Source(NamedTuple):
    """Where something is set."""

    name: str  # a file, or a flag
    scope: Scope


class AgentSettings:
    """Those of one launch. With no agent, there is only the environment."""

    def __init__(self, agent: Agent | None, arguments: Sequence[str], environ: Mapping[str, str]) -> None:
        self.own: dict[str, str] = {}  # the variables that the settings set
        self.sources: dict[str, Source] = {}  # of each of those
        self.keys: dict[str, Source] = {}  # and of the settings' other keys
        places = _places(agent, arguments, environ) if agent else []
        self.uses_providers = not agent or agent.uses_providers
        self.has_flag = any(source.scope == "flag" for source, _ in places)
        for source, place in places:
            settings = _read(place)
            self.keys |= {key: source for key, value in settings.items() if value}
            variables = settings.get("env")
            for name, value in variables.items() if isinstance(variables, dict) else ():
                self.own[name], self.sources[name] = str(value or ""), source
        self.variables = {**environ, **self.own}  # as the agent will see them

    def is_on(self, variable: str) -> bool:
        return self.variables.get(variable, "").lower() not in ("", "0", "false", "no", "off")


def _places(agent: Agent, arguments: Sequence[str], environ: Mapping[str, str]) -> list[tuple[Source, str]]:
    """Each with its path or its JSON, weakest first."""
    folder = environ.get(agent.folder[0]) or expanded(agent.folder[1])
    words = [part for argument in arguments for part in argument.split("=", argument.startswith("--"))]
    user = [(Source(path, "user"), path) for path in (each.format(folder=folder) for each in agent.user_settings)]
    # In the home folder, the project's file is the user's own.
    paths = [path for path in agent.project_settings if all(_absolute(own) != _absolute(path) for _, own in user)]
    project = [(Source(path, "project"), path) for path in paths]
    flags = [(Source(flag, "flag"), value) for flag, value in pairwise(words) if flag == agent.settings_flag]
    managed = [(Source(path, "managed"), path) for path in agent.managed_settings]
    return [*user, *project, *flags, *managed]


def _absolute(path: str) -> Path:
    try:
        return Path(path).absolute()
    except OSError:  # the working folder has been deleted
        return Path(path)


def _read(place: str) -> dict[str, Any]:
    """Settings that we can't read are for the agent to complain of. A pipe is left for the agent to read."""
    with suppress(OSError, ValueError, RecursionError):
        inline = place.lstrip().startswith("{")
        if inline or (Path(place).is_file() and not place.startswith("/dev/")):
            match json.loads(place if inline else Path(place).read_bytes()):
                case dict(settings):
                    return settings
    return {}
