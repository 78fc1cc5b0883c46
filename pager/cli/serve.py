import os
import shlex
import sys
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

import click

from pager.cli.choices import Choices, choice_options
from pager.cli.options import capture_option, home_option, shadow_option, store_option, upstream_option
from pager.cli.output import say

PORT = click.IntRange(0, 65535)
PEM = click.Path(path_type=Path, readable=False)
TOKEN = "${CTXPAGER_TOKEN}"  # left for the shell to fill in: what we print may end up in a journal


@click.command()
@click.option("--host", metavar="ADDRESS", help="Where to listen. Any but loopback needs $CTXPAGER_TOKEN, or users.")
@click.option("--port", type=PORT, metavar="P", default=7243, help="The base-URL port; 0 is any.  [default: 7243]")
@click.option("--https-port", type=PORT, metavar="P", help="Also listen as an HTTPS proxy, on this port; 0 is any.")
@click.option("--tls-cert", type=PEM, metavar="FILE", help="Listen with TLS, under this certificate chain.")
@click.option("--tls-key", type=PEM, metavar="FILE", help="Its private key.  [default: in the same file]")
@click.option(
    "--drain",
    type=click.IntRange(0),
    default=600,
    metavar="SECONDS",
    help="How long responses may go on after a SIGTERM.  [default: 600]",
)
@shadow_option
@upstream_option
@store_option
@home_option
@capture_option
@choice_options
@click.option("--json-logs", is_flag=True, help="Also write the log to stderr, as JSON lines.")
@click.option("--replay-clock", is_flag=True, help="Take the time from each request's header, to replay a recording.")
def serve(
    host: str | None,
    port: int,
    https_port: int | None,
    tls_cert: Path | None,
    tls_key: Path | None,
    drain: int,
    shadow: bool,
    upstream: str | None,
    store: str | None,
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
    from pager.proxy.listeners import Listeners, tls_of, url_of
    from pager.proxy.routes import Endpoint, is_loopback
    from pager.proxy.upstream import choose_upstream, inherited_url
    from pager.service.capture.files import prepare_captures

    if tls_key and not tls_cert:
        raise click.UsageError("--tls-key needs its certificate. Give that with --tls-cert.")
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
        store=choices.store_url(home, store),
        tls_certificate=tls_cert,
        tls_key=tls_key,
        drain_seconds=drain,
        port=port,
        https_port=https_port,
        replay_clock=replay_clock,
    )
    providers = ChosenProviders(AgentSettings(None, (), os.environ), (port, https_port))
    settings = providers.all_added_to(settings)
    tls_of(settings)
    has_users = _has_users(home, settings.store)
    listeners = Listeners.open(settings, is_gateway=has_users or bool(settings.store))
    lines = [f"# Relaying to {Endpoint.parse(settings.upstream, '--upstream')}. In the agent's shell:"]
    needs_token = bool(settings.token) or has_users or not is_loopback(settings.host)
    if needs_token and not settings.token:
        lines += [f"# {TOKEN_VARIABLE} is each user's own token there, which `ctxpager users add` prints."]
    prefix, login = (f"/{TOKEN}", f"{TOKEN_USER}:{TOKEN}@") if needs_token else ("", "")
    if listeners.base_url:
        url = url_of(listeners.base_url, settings) + prefix
        variables = environment.for_base_url(url, os.environ, providers.names)
        lines += _exports(variables | {"OPENAI_BASE_URL": url + MOUNT.format(OPENAI_MOUNT)})
        lines += ["# Behind a base URL, Claude Code may lose Remote Control and a subscription's 1M window."]
    if listeners.https:
        lines += ["# Or instead, for HTTPS mode:"]
        url = url_of(listeners.https, settings, login)
        lines += _exports(environment.for_https(url, settings, os.environ))
    lines += [f"# Ready. The log is {str(logs.log_path(settings.home))!r}."]
    logs.configure(settings.home, echo="json" if json_logs else "text" if sys.stderr.isatty() else None)

    from pager.proxy import server

    tally = Tally()
    server.serve(settings, listeners, lambda _: click.echo("\n".join(lines)), tally.add if shadow else lambda _: None)
    if shadow:
        say(tally.closing_line())


def _has_users(home: Path, store: str) -> bool:
    """If the store can't be read, the proxy will mend it or say why."""
    from pager.reports.inventory import Inventory
    from pager.store.failures import StoreFailure
    from pager.store.opening import watch_for_crashes

    watch_for_crashes(home)
    with suppress(StoreFailure), closing(Inventory(home, store)) as inventory:
        return bool(inventory.users())
    return False


def _exports(variables: Mapping[str, str | None]) -> list[str]:
    return [
        f"unset {name}" if value is None else f"export {name}={TOKEN.join(map(shlex.quote, value.split(TOKEN)))}"
        for name, value in variables.items()
    ]
