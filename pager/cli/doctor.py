import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pager.cli.options import home_option, json_option, upstream_option, yes_option
from pager.cli.output import FORMAT, confirm, print_json
from pager.core.errors import require_posix
from pager.core.formatting import printable

if TYPE_CHECKING:
    from pager.doctor.finding import Finding
    from pager.doctor.scratch import Cloud
    from pager.launch.providers import ChosenProviders

_COLOURS = {"ok": "green", "warning": "yellow", "failure": "red"}


@click.command()
@click.option("--live", is_flag=True, help="Also test our assumptions on the real API. This costs cents, and asks.")
@click.option("--model", metavar="MODEL", help="The model for --live.  [default: the one that you last used there]")
@click.option("--wait", is_flag=True, help="With --live, also test how long the cache lasts. This takes 7 minutes.")
@yes_option
@upstream_option
@home_option
@json_option
def doctor(
    live: bool, model: str | None, wait: bool, yes: bool, upstream: str | None, home: Path | None, as_json: bool
) -> None:
    """Check the set-up, and fold and recall a canary page.

    Each failure comes with its remedy, and makes the exit status 1.

    --live tests the upstream's cache and what it accepts, and ctxpager then acts on what was observed. Its output holds
    nothing private. It uses the anthropic SDK if ANTHROPIC_API_KEY is set and no provider is. Otherwise it uses your
    own `claude -p`, which can test less.
    """
    require_posix("doctor", "use `ctxpager demo` and `ctxpager check`")
    if wait and not live:
        raise click.UsageError("--wait is for --live. Give both.")

    from pager.doctor import report
    from pager.doctor.live import LiveCheck
    from pager.doctor.scratch import Cloud
    from pager.home.folder import locate_home
    from pager.install.connect import restore_variables
    from pager.launch.agents import CLAUDE_CODE
    from pager.launch.providers import ChosenProviders
    from pager.proxy.upstream import choose_upstream

    def tell(finding: "Finding") -> None:
        findings.append(report.shareable(finding) if live else finding)
        if not as_json:
            status = click.style(f"{finding.status:8}", fg=_COLOURS[finding.status])
            click.echo(f"{status} {finding.check:9} {printable(findings[-1].detail)}")

    restore_variables()
    providers = ChosenProviders.of(CLAUDE_CODE, (), os.environ)
    cloud = Cloud(providers, is_at_upstream=upstream is not None) if providers.providers else None
    home, upstream = locate_home(home), choose_upstream(upstream)
    check = LiveCheck(home, upstream, cloud, model, may_wait=wait) if live else None
    if check:
        confirm(check.question, yes, "sent")
    findings: list[Finding] = []
    for finding in _findings(home, upstream, providers, cloud):
        tell(finding)
    observed = None
    if check and (findings[-1].check, findings[-1].status) == ("upstream", "ok"):
        more, observed = check.run()
        for finding in more:
            tell(finding)
    failed = any(finding.status == "failure" for finding in findings)
    if as_json:
        print_json({"format": FORMAT, "ok": not failed, "findings": findings, "live": observed})
    elif observed:
        click.echo("\n".join(["", *report.lines(observed)]))
    raise SystemExit(failed)


def _findings(home: Path, upstream: str, providers: "ChosenProviders", cloud: "Cloud | None") -> "Iterator[Finding]":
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
    yield checks.examine("upstream", partial(checks.upstream, upstream, cloud))
