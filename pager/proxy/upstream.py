"""Choosing the upstream, from a flag or from the environment."""

import os
from collections.abc import Collection

from pager.home.settings import PUBLIC_API
from pager.proxy.routes import Endpoint


def choose_upstream(given: str | None, own_ports: Collection[int | None] = ()) -> str:
    if given is not None:
        Endpoint.parse(given, "--upstream")
        return given
    return inherited_url("ANTHROPIC_BASE_URL", own_ports) or PUBLIC_API


def inherited_url(variable: str, own_ports: Collection[int | None]) -> str:
    """Empty if the shell still holds what an earlier `serve` printed."""
    url = os.environ.get(variable, "")
    return url if url and not Endpoint.parse(url, variable).is_local(own_ports) else ""
