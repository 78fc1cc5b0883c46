import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pager.cli.options import home_option, json_option, upstream_option, yes_option
from pager.cli.output import FORMAT, confirm, print_json
from pager.core.errors import UserError, require_posix
from pager.core.formatting import printable

if TYPE_CHECKING:
    from pager.doctor.finding import Finding
    from pager.doctor.scratch import Cloud
    from pager.launch.providers import ChosenProviders

_COLOURS = {"ok": "green", "warning": "yellow", "failure": "red"}


@click.command()
@click.option("--live", is_flag=True, help="Also send the canary to the real API. This costs some cents, and asks.")
@click.option("--model", metavar="MODEL", help="The model for --live.")
@yes_option
@upstream_option
@home_option
@json_option
def doctor(live: bool, model: str | None, yes: bool, upstream: str | None, home: Path | None, as_json: bool) -> None:
    """Check the set-up, and fold and recall a canary page.

    Each failure comes with its remedy, and makes the exit status 1. --live uses the anthropic SDK if ANTHROPIC_API_KEY
    is set and no provider is, and otherwise your own `claude -p`.
    """
    require_posix("doctor", "use `ctxpager demo` and `ctxpager check`")

    from pager.doctor.scratch import Cloud
    from pager.home.folder import locate_home
    from pager.install.connect import restore_variables
    from pager.launch.agents import CLAUDE_CODE
    from pager.launch.providers import ChosenProviders
    from pager.proxy.upstream import choose_upstream

    restore_variables()
    providers = ChosenProviders.of(CLAUDE_CODE, (), os.environ)
    cloud = Cloud(providers, is_at_upstream=upstream is not None) if providers.providers else None
    upstream = choose_upstream(upstream)
    last = _agreed_live_check(upstream, cloud, model, yes) if live else list
    findings = []
    for finding in _findings(locate_home(home), upstream, providers, cloud, last):
        findings.append(finding)
        if not as_json:
            status = click.style(f"{finding.status:8}", fg=_COLOURS[finding.status])
            click.echo(f"{status} {finding.check:9} {printable(finding.detail)}")
    failed = any(finding.status == "failure" for finding in findings)
    if as_json:
        print_json({"format": FORMAT, "ok": not failed, "findings": findings})
    raise SystemExit(failed)


def _findings(
    home: Path,
    upstream: str,
    providers: "ChosenProviders",
    cloud: "Cloud | None",
    last: "Callable[[], Iterable[Finding]]",
) -> "Iterator[Finding]":
    from pager.doctor import canary, checks

    yield checks.examine("agent", checks.agent)
    yield (settings := checks.examine("settings", partial(checks.settings, providers)))
    yield checks.examine("install", checks.installation)
    yield checks.examine("config", partial(checks.config, home))
    yield checks.examine("CA", partial(checks.authority, home))
    yield checks.examine("store", partial(checks.store, home))
    yield checks.examine("canary", canary.rehearse)
    if cloud and settings.status != "ok":  # they don't say where the provider is, or not so that we may rely on it
        return
    if providers.signs:
        yield checks.examine("AWS", partial(checks.aws_credentials, providers))
    yield (reached := checks.examine("upstream", partial(checks.upstream, upstream, cloud)))
    if reached.status == "ok":
        yield from last()


def _agreed_live_check(
    upstream: str, cloud: "Cloud | None", model: str | None, yes: bool
) -> "Callable[[], Iterable[Finding]]":
    from pager.doctor import canary, live

    model = model or ("sonnet" if cloud else canary.MODEL)  # the agent knows what a provider calls it
    if not cloud and os.environ.get("ANTHROPIC_API_KEY") and find_spec("anthropic"):
        confirm(f"Send about two requests to {model} with your API key? That costs some cents.", yes, "sent")
        return partial(live.through_sdk, upstream, model)
    if program := shutil.which("claude"):
        confirm(f"Run `claude -p` twice, for about eight small requests to {model} on your account?", yes, "sent")
        return partial(live.through_claude, program, upstream, model, cloud)
    if cloud:
        raise UserError("Through a provider, --live needs Claude Code. Install it.")
    raise UserError("--live needs Claude Code, or ANTHROPIC_API_KEY and the extra ctxpager[api]. Install either.")
