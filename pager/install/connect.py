"""Called by the installed script just before it becomes the agent. It prints the shell commands that lead there.

Scripts of older releases call it too, so its arguments must keep their meaning: HOME MODE PID HOW PROGRAM [ARGS...]
"""

import json
import os
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from pager.core.errors import UserError
from pager.core.formatting import printable
from pager.home.config import FILE_NAME
from pager.home.folder import prepare_home
from pager.home.settings import LOOPBACK, Settings, config_for_proxy
from pager.home.store_url import store_url
from pager.launch import codex, environment, plugin, shared
from pager.launch.agents import CLAUDE_CODE, CODEX, recognise
from pager.launch.launcher import can_use_https
from pager.launch.obstacles import obstacles
from pager.launch.providers import ChosenProviders
from pager.launch.redirection import Redirection
from pager.proxy.upstream import choose_upstream

REPLACED = "CTXPAGER_REPLACED"  # each variable that we set, with its value before and after
_PROXY = "http://ctxpager.invalid"  # stands for the proxy's URL in a command, until that is known

type _Launch = tuple[environment.Changes, list[str]]
"""The variables that lead an agent to the shared proxy, and the command that starts it."""


def main(home: str, mode: str, pid: str, how: str, *command: str) -> list[str]:
    inherited, lines = dict(os.environ), []
    restore_variables()
    variables: environment.Changes = {}
    changed = list(command)
    agent = recognise(command[0]) if how != "--as-is" else None  # if its command may be changed
    try:
        if agent is CODEX:
            variables, changed = _for_codex(Path(home), int(pid), command, base_url=mode == "base-url")
        else:
            variables, changed = _for_claude_code(
                Path(home), int(pid), command, base_url=mode == "base-url", may_add_flags=agent is not None
            )
    except (UserError, OSError) as error:
        line = printable(f"ctxpager: nothing will be paged. {error}")
        if how != "--as-is":
            lines.append(f"printf '%s\\n' {shlex.quote(line)} >&2")
    if variables:
        variables[REPLACED] = json.dumps({name: (os.environ.get(name), value) for name, value in variables.items()})
    if changed != list(command):
        lines.append(f"set -- {shlex.join(changed)}")
    wanted = environment.changed(os.environ, variables)
    lines += [f"unset {name}" for name in inherited.keys() - wanted.keys()]
    return lines + [f"export {name}={shlex.quote(value)}" for name, value in wanted.items() - inherited.items()]


def restore_variables() -> None:
    """An agent that another has started must not take our proxy for the user's own."""
    with suppress(ValueError, TypeError, AttributeError):
        for name, (before, after) in json.loads(os.environ.pop(REPLACED, "{}")).items():
            if name.isidentifier() and os.environ.get(name) == after:
                os.environ.pop(name, None)
                os.environ.update({} if before is None else {name: before})


def _for_claude_code(home: Path, pid: int, command: Sequence[str], *, base_url: bool, may_add_flags: bool) -> _Launch:
    environ, arguments = os.environ, command[1:]
    if CLAUDE_CODE.detached_by(arguments):  # what such a command leaves running comes through the script by itself
        return {}, list(command)
    providers = ChosenProviders.of(CLAUDE_CODE, arguments, environ)
    https = not base_url and can_use_https(CLAUDE_CODE, environ, providers)
    if obstacle := next(obstacles(CLAUDE_CODE, arguments, environ, https=https, may_add_flags=may_add_flags), None):
        raise UserError(f"The reason: {obstacle.reason}.")
    settings = providers.added_to(_settings(home, https=https))
    url = f"http://{LOOPBACK}:{shared.join(settings, pid, environ)}"
    variables = environment.leading_to(url, settings, environ)
    variables |= plugin.variables(settings.home, arguments, environ, with_plugin=True)
    if not may_add_flags:
        return variables, list(command)
    flagged = command if set(CLAUDE_CODE.recall_flags) <= set(arguments) else CLAUDE_CODE.with_recall(command)
    return variables, CLAUDE_CODE.with_settings(flagged, "" if https else providers.settings_over(url))


def _for_codex(home: Path, pid: int, command: Sequence[str], *, base_url: bool) -> _Launch:
    environ, arguments = os.environ, command[1:]
    if arguments and arguments[0] in (*CODEX.serving_no_model, "-V"):
        return {}, list(command)
    if words := CODEX.detached_by(arguments) or [word for word in arguments[:1] if word == "app-server"]:
        raise UserError(f"The reason: with {words[0]}, Codex works through a server that ctxpager does not start.")
    https = not base_url and can_use_https(CODEX, environ, ChosenProviders.of(CODEX, arguments, environ))
    if obstacle := next(obstacles(CODEX, arguments, environ, https=https), None):
        raise UserError(f"The reason: {obstacle.reason}.")
    launch = Redirection(list(command), environ, _PROXY, https, recall=True)
    codex.redirect(launch)
    # A shared proxy has one port. Where Codex is given a base URL, all its calls to the model go there.
    settings = replace(_settings(home, https=not launch.mounts and https), hosts=CODEX.hosts, mounts=launch.mounts)
    url = f"http://{LOOPBACK}:{shared.join(settings, pid, environ)}"
    is_https = settings.https_port is not None
    variables = environment.for_https(url, settings, environ) if is_https else environment.exempting(url, environ)
    return {**variables}, [word.replace(_PROXY, url) for word in launch.command]


def _settings(home: Path, *, https: bool) -> Settings:
    home = prepare_home(home)
    config, store = config_for_proxy(home), store_url(None, home / FILE_NAME)
    settings = Settings(home=home, upstream=choose_upstream(None), config=config, store=store, command="install")
    return settings.on_one_port(https=https)


if __name__ == "__main__":
    sys.stdout.buffer.write(os.fsencode("\n".join(main(*sys.argv[1:]))))
