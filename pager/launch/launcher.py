"""`ctxpager run`, from choosing a mode to the closing line."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from msgspec.structs import replace

from pager.errors import UserError
from pager.launch import environment, foreground
from pager.launch.agents import AGENTS, recognise
from pager.launch.obstacles import obstacles
from pager.launch.supervisor import Supervisor
from pager.launch.tally import Tally
from pager.proxy.listeners import Listeners, authority_of
from pager.proxy.routes import is_public_api, proxy_variable
from pager.settings import PUBLIC_API, Settings


def launch(settings: Settings, command: Sequence[str], say: Callable[[str], None], *, base_url: bool) -> NoReturn:
    environ = os.environ
    if not shutil.which(command[0]):
        raise UserError(f"Can't find a program named {command[0]} to run. Install it, or give its full path.")
    https = not base_url and _can_use_https(environ)
    agent = recognise(command[0])
    if agent:
        found = list(obstacles(agent, command[1:], environ, https=https))
        if breaking := next((obstacle for obstacle in found if obstacle.breaks), None):
            say(f"running without the proxy, so nothing will be paged: {breaking.reason}.")
            foreground.exit_like(foreground.run(command, environ))
        if not found and not settings.shadow:
            command = agent.with_recall(command)
    else:  # a wrapper, for all we know, around any of them
        found = [obstacle for known in AGENTS for obstacle in obstacles(known, (), environ, https=https)]

    settings = replace(settings, command="run", folder=_folder())
    settings = replace(settings, https_port=0) if https else replace(settings, port=0)
    [listener] = Listeners.open(settings).sockets
    url = f"http://{authority_of(listener)}"
    variables = environment.for_https(url, settings.home, environ) if https else environment.for_base_url(url, environ)
    bypass = "; ".join(obstacle.reason for obstacle in found)
    tally = Tally()
    with listener, Supervisor(settings, listener, tally):
        if bypass:
            say(f"the agent will bypass the proxy: {bypass}.")
        status = foreground.run(command, {**environ, **variables})
    say(tally.closing_line(bypass))
    foreground.exit_like(status)


def _folder() -> str:
    try:
        return os.fsencode(Path.cwd()).decode(errors="replace")
    except OSError:  # it has been deleted
        return ""


def _can_use_https(environ: Mapping[str, str]) -> bool:
    # An agent with a base URL of its own never calls the API's host.
    if not is_public_api(environ.get("ANTHROPIC_BASE_URL") or PUBLIC_API):
        return False
    # HTTPS_PROXY would take the agent's tools off ALL_PROXY, which as a rule is SOCKS and beyond us.
    return bool(proxy_variable(environ, "https_proxy") or not proxy_variable(environ, "all_proxy"))
