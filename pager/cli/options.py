"""Options that several commands share."""

import os
from collections.abc import Collection
from pathlib import Path

import click

home_option = click.option(
    "--home",
    type=click.Path(path_type=Path, readable=False),
    metavar="DIR",
    help="Where pages, logs and the CA are kept.  [default: the platform's data folder]",
)
capture_option = click.option(
    "--capture",
    type=click.Path(path_type=Path, readable=False),
    metavar="DIR",
    help="Record the conversations in this folder, without credentials, for `ctxpager replay`.",
)
shadow_option = click.option(
    "--shadow", is_flag=True, help="Change no byte, and estimate what paging would have saved."
)
upstream_option = click.option(
    "--upstream",
    metavar="URL",
    help="Where API requests go.  [default: $ANTHROPIC_BASE_URL, else the public API]",
)


def choose_upstream(given: str | None, own_ports: Collection[int | None] = ()) -> str:
    from pager.proxy.routes import Endpoint
    from pager.settings import PUBLIC_API

    if given is not None:
        Endpoint.parse(given, "--upstream")
        return given
    inherited = os.environ.get("ANTHROPIC_BASE_URL")
    # The shell may still hold what an earlier `serve` printed.
    if inherited and not Endpoint.parse(inherited, "ANTHROPIC_BASE_URL").is_local(own_ports):
        return inherited
    return PUBLIC_API
