"""`ctxpager run`, from choosing a mode to the closing line."""

import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from msgspec.structs import replace

from pager.core.errors import UserError
from pager.home.running import AGENT_HOME
from pager.home.settings import ALL_HOSTS, OPENAI_MOUNT, PUBLIC_API, PUBLIC_OPENAI, Settings
from pager.launch import environment, foreground, plugin, shared
from pager.launch.agents import CLAUDE_CODE, Agent, recognise
from pager.launch.background import left_running
from pager.launch.obstacles import obstacles
from pager.launch.providers import ChosenProviders
from pager.launch.redirection import Redirection
from pager.launch.report import write_report
from pager.launch.supervisor import Supervisor
from pager.launch.tally import Tally
from pager.proxy.listeners import Listeners, authority_of
from pager.proxy.routes import is_public_api, proxy_variable

UNDER_RUN = "CTXPAGER_RUN"  # tells the scripts of `install` that the agent has a proxy already
_INTERPRETER = re.compile(r"python[\d.]*|node|deno|bun|tsx|uv|poetry|.*\.(?:py|[cm]?js|ts)")


def launch(
    settings: Settings,
    command: Sequence[str],
    say: Callable[[str], None],
    *,
    base_url: bool,
    report: Path | None = None,
) -> NoReturn:
    environ = os.environ
    if not shutil.which(command[0]):
        raise UserError(f"Can't find a program named {command[0]} to run. Install it, or give its full path.")
    agent, arguments = recognise(command[0]), command[1:]
    providers = ChosenProviders.of(agent or CLAUDE_CODE, arguments if agent else (), environ)
    https = not base_url and can_use_https(agent, environ, providers)
    if agent:
        found = list(obstacles(agent, arguments, environ, https=https))
        if breaking := next((obstacle for obstacle in found if obstacle.breaks), None):
            say(f"running without the proxy, so nothing will be paged: {breaking.reason}.")
            status = foreground.run(command, environ)
            write_report(report, Tally(), status, breaking.reason, say)
            foreground.exit_like(status)
        if not found and not settings.shadow:
            command = agent.with_recall(command)
    else:  # a wrapper, for all we know, around any of them
        found = list(obstacles(CLAUDE_CODE, (), environ, https=https, may_add_flags=False))

    settings = replace(settings, command="run", folder=_folder())
    mounting = not agent or agent.redirect
    settings = replace(
        settings,
        hosts=agent.hosts if agent else ALL_HOSTS,
        port=0 if mounting or not https else None,
        https_port=0 if https else None,
    )
    if not any(obstacle.breaks for obstacle in found):
        settings = providers.added_to(settings)
    listeners = Listeners.open(settings)
    url, https_url = (f"http://{authority_of(listener)}" if listener else "" for listener in listeners)
    variables: environment.Changes = {**environment.for_https(https_url, settings, environ)} if https else {}
    if not https and not (agent and agent.redirect):
        variables = environment.for_base_url(url, environ, settings.providers)
        command = agent.with_settings(command, providers.settings_over(url)) if agent else command
    if mounting:
        redirection = Redirection(list(command), environ, url, https, recall=not settings.shadow)
        (agent.redirect if agent and agent.redirect else _redirect_sdks)(redirection)
        command, settings = redirection.command, replace(settings, mounts=redirection.mounts)
        variables |= redirection.variables | environment.exempting(url, environment.changed(environ, variables))
    if found and agent:
        variables[AGENT_HOME] = ""
    elif not found and agent in (CLAUDE_CODE, None):  # an unknown program may be a wrapper around it
        variables |= plugin.variables(
            settings.home, arguments, environ, with_plugin=bool(agent) and not settings.shadow
        )
    bypass = "; ".join(obstacle.reason for obstacle in found)
    tally = Tally()
    with Supervisor(settings, listeners, tally):
        if bypass:
            say(f"the agent will bypass the proxy: {bypass}.")
        status = foreground.run(command, environment.changed(environ, variables | {UNDER_RUN: url or https_url}))
    say(tally.closing_line(bypass))
    if agent and (background := left_running(agent, UNDER_RUN, url or https_url)):
        say(_outlast(settings, listeners, background))
    elif agent and tally.totals.edited and not settings.shadow and os.isatty(0) and os.isatty(2):
        say(f"to keep its cache and thinking, resume it the same way: ctxpager run -- {agent.programs[0]} ...")
    write_report(report, tally, status, bypass, say)
    foreground.exit_like(status)


def _outlast(settings: Settings, listeners: Listeners, background: set[int]) -> str:
    try:
        shared.hand_over(settings, listeners.sockets[0], background, os.environ)
    except (UserError, OSError) as error:
        return f"the agent's background sessions have lost their proxy, so restart them: {error}"
    return "the proxy stays for the agent's background sessions, and ends after they do."


def _redirect_sdks(launch: Redirection) -> None:
    """Node's SDKs ignore HTTPS_PROXY. But a script may wrap Claude Code, which loses features behind a base URL."""
    own = launch.environ.get("OPENAI_BASE_URL") or PUBLIC_OPENAI
    launch.variables["OPENAI_BASE_URL"] = launch.mount(own, "OPENAI_BASE_URL", OPENAI_MOUNT)
    if _INTERPRETER.fullmatch(Path(launch.command[0]).name):
        launch.variables["ANTHROPIC_BASE_URL"] = launch.url


def _folder() -> str:
    try:
        return os.fsencode(Path.cwd()).decode(errors="replace")
    except OSError:  # it has been deleted
        return ""


def can_use_https(agent: Agent | None, environ: Mapping[str, str], providers: ChosenProviders) -> bool:
    if not providers.can_be_decrypted:
        return False
    # An agent with a base URL of its own never calls the API's host.
    if not (agent and agent.redirect) and not is_public_api(environ.get("ANTHROPIC_BASE_URL") or PUBLIC_API):
        return False
    # HTTPS_PROXY would take the agent's tools off ALL_PROXY, which as a rule is SOCKS and beyond us.
    return bool(proxy_variable(environ, "https_proxy") or not proxy_variable(environ, "all_proxy"))
