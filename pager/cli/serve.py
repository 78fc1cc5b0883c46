import os
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

import click

from pager.cli.choices import Choices, choice_options
from pager.cli.options import capture_option, home_option, shadow_option, upstream_option
from pager.cli.output import say

PORT = click.IntRange(0, 65535)
TOKEN = "${CTXPAGER_TOKEN}"  # left for the shell to fill in: what we print may end up in a journal


@click.command()
@click.option("--host", metavar="ADDRESS", help="Where to listen. Any but loopback needs $CTXPAGER_TOKEN.")
@click.option("--port", type=PORT, metavar="P", default=7243, help="The base-URL port; 0 is any.  [default: 7243]")
@click.option("--https-port", type=PORT, metavar="P", help="Also listen as an HTTPS proxy, on this port; 0 is any.")
@shadow_option
@upstream_option
@home_option
@capture_option
@choice_options
@click.option("--json-logs", is_flag=True, help="Also write the log to stderr, as JSON lines.")
@click.option("--replay-clock", is_flag=True, help="Take the time from each request's header, to replay a recording.")
def serve(
    host: str | None,
    port: int,
    https_port: int | None,
    shadow: bool,
    upstream: str | None,
    home: Path | None,
    capture: Path | None,
    choices: Choices,
    json_logs: bool,
    replay_clock: bool,
) -> None:
    """Run the proxy in the foreground, and print what to export."""
    from pager.home import logs
    from pager.home.folder import prepare_home
    from pager.home.settings import LOOPBACK, MOUNT, OPENAI_MOUNT, TOKEN_USER, TOKEN_VARIABLE, Settings
    from pager.launch import environment
    from pager.launch.agent_settings import AgentSettings
    from pager.launch.providers import ChosenProviders
    from pager.launch.tally import Tally
    from pager.proxy.listeners import Listeners, authority_of
    from pager.proxy.routes import Endpoint
    from pager.proxy.upstream import choose_upstream, inherited_url
    from pager.service.capture.files import prepare_captures

    home = prepare_home(home)
    openai = inherited_url("OPENAI_BASE_URL", (port, https_port))
    settings = Settings(
        upstream=choose_upstream(upstream, (port, https_port)),
        mounts={OPENAI_MOUNT: openai} if openai else {},
        one_upstream=upstream is not None,
        home=home,
        shadow=shadow,
        capture=prepare_captures(capture) if capture else None,
        config=choices.for_proxy(home),
        host=LOOPBACK if host is None else host.strip("[]"),
        token=os.environ.get(TOKEN_VARIABLE, ""),
        port=port,
        https_port=https_port,
        replay_clock=replay_clock,
    )
    providers = ChosenProviders(AgentSettings(None, (), os.environ), (port, https_port))
    settings = providers.all_added_to(settings)
    listeners = Listeners.open(settings)
    lines = [f"# Relaying to {Endpoint.parse(settings.upstream, '--upstream')}. In the agent's shell:"]
    prefix, login = (f"/{TOKEN}", f"{TOKEN_USER}:{TOKEN}@") if settings.token else ("", "")
    if listeners.base_url:
        url = f"http://{authority_of(listeners.base_url)}{prefix}"
        variables = environment.for_base_url(url, os.environ, providers.names)
        lines += _exports(variables | {"OPENAI_BASE_URL": url + MOUNT.format(OPENAI_MOUNT)})
        lines += ["# Behind a base URL, Claude Code may lose Remote Control and a subscription's 1M window."]
    if listeners.https:
        lines += ["# Or instead, for HTTPS mode:"]
        url = f"http://{login}{authority_of(listeners.https)}"
        lines += _exports(environment.for_https(url, settings, os.environ))
    lines += [f"# Ready. The log is {str(logs.log_path(settings.home))!r}."]
    logs.configure(settings.home, echo="json" if json_logs else "text" if sys.stderr.isatty() else None)

    from pager.proxy import server

    tally = Tally()
    server.serve(settings, listeners, lambda _: click.echo("\n".join(lines)), tally.add if shadow else lambda _: None)
    if shadow:
        say(tally.closing_line())


def _exports(variables: Mapping[str, str | None]) -> list[str]:
    return [
        f"unset {name}" if value is None else f"export {name}={TOKEN.join(map(shlex.quote, value.split(TOKEN)))}"
        for name, value in variables.items()
    ]
