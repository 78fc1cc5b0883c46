"""Called by the installed script just before it becomes the agent. It prints the shell commands that lead there.

Scripts of older releases call it too, so its arguments must keep their meaning: HOME MODE PID HOW PROGRAM [ARGS...]
"""

import json
import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from pager.core.errors import UserError
from pager.core.formatting import printable
from pager.home.config import FILE_NAME
from pager.home.folder import prepare_home
from pager.home.settings import LOOPBACK, Settings, config_for_proxy
from pager.home.store_url import store_url
from pager.launch import environment, shared
from pager.launch.agents import CLAUDE_CODE, recognise
from pager.launch.launcher import can_use_https
from pager.launch.obstacles import obstacles
from pager.launch.providers import ChosenProviders
from pager.proxy.upstream import choose_upstream

REPLACED = "CTXPAGER_REPLACED"  # each variable that we set, with its value before and after


def main(home: str, mode: str, pid: str, how: str, *command: str) -> list[str]:
    inherited, lines = dict(os.environ), []
    restore_variables()
    variables: environment.Changes = {}
    arguments, own_settings = list(command[1:]), ""
    agent = recognise(command[0]) if how != "--as-is" else None  # if its command may be changed
    # What such a command leaves running comes through the script by itself.
    if not CLAUDE_CODE.detached_by(arguments):
        try:
            variables, own_settings = _connect(
                Path(home), int(pid), arguments, base_url=mode == "base-url", may_add_flags=agent is not None
            )
        except (UserError, OSError) as error:
            line = printable(f"ctxpager: nothing will be paged. {error}")
            if how != "--as-is":
                lines.append(f"printf '%s\\n' {shlex.quote(line)} >&2")
    if variables:
        variables[REPLACED] = json.dumps({name: (os.environ.get(name), value) for name, value in variables.items()})
        if agent:
            flagged = command if set(agent.recall_flags) <= set(arguments) else agent.with_recall(command)
            lines.append(f"set -- {shlex.join(agent.with_settings(flagged, own_settings))}")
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


def _connect(
    home: Path, pid: int, arguments: list[str], *, base_url: bool, may_add_flags: bool
) -> tuple[environment.Changes, str]:
    """The variables that lead to the shared proxy, and any settings that the agent must be given besides."""
    environ = os.environ
    providers = ChosenProviders.of(CLAUDE_CODE, arguments, environ)
    https = not base_url and can_use_https(CLAUDE_CODE, environ, providers)
    if obstacle := next(obstacles(CLAUDE_CODE, arguments, environ, https=https, may_add_flags=may_add_flags), None):
        raise UserError(f"The reason: {obstacle.reason}.")
    home = prepare_home(home)
    config, store = config_for_proxy(home), store_url(None, home / FILE_NAME)
    settings = Settings(home=home, upstream=choose_upstream(None), config=config, store=store, command="install")
    settings = providers.added_to(settings.on_one_port(https=https))
    url = f"http://{LOOPBACK}:{shared.join(settings, pid, environ)}"
    return environment.leading_to(url, settings, environ), "" if https else providers.settings_over(url)


if __name__ == "__main__":
    sys.stdout.buffer.write(os.fsencode("\n".join(main(*sys.argv[1:]))))
