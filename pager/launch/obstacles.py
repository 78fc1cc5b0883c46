"""What would keep an agent's requests from the proxy, found before it starts."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from pager.home.folder import expanded
from pager.launch.agents import Agent
from pager.proxy.routes import is_exempt, is_public_api, proxy_variable

ROUTING = ("HTTPS_PROXY", "https_proxy", "NODE_EXTRA_CA_CERTS")


class Obstacle(NamedTuple):
    reason: str  # names variables and files, but no value: it may hold a credential
    breaks: bool = False  # the agent would not just bypass the proxy, but fail behind it


def obstacles(agent: Agent, arguments: Sequence[str], environ: Mapping[str, str], *, https: bool) -> Iterator[Obstacle]:
    own, sources = _own_variables(agent, arguments, environ)
    variables = {**environ, **own}
    for word in agent.detached_by(arguments):
        yield Obstacle(f"with {word}, {agent.name} would outlive the proxy (use `ctxpager install`)", breaks=True)
    if variables.get(agent.client_certificate):
        yield Obstacle(f"the proxy can't present the certificate in {agent.client_certificate}", breaks=True)
    # The proxy does not take these over: a project's settings may not be trusted with the user's credentials.
    for name in ROUTING:
        if own.get(name) and (https or own[name] != environ.get(name)):
            yield Obstacle(f"{sources[name]} sets {name} (set it in the shell instead)", breaks=True)
    for name, provider in agent.providers.items():
        if variables.get(name, "").lower() not in ("", "0", "false", "no", "off"):
            yield Obstacle(f"{name} sends {agent.name} to {provider}")
    if (url := own.get("ANTHROPIC_BASE_URL")) and not (https and is_public_api(url)):
        yield Obstacle(f"{sources['ANTHROPIC_BASE_URL']} sets ANTHROPIC_BASE_URL (set it in the shell instead)")
    if https and is_exempt(agent.hosts[0], 443, proxy_variable(variables, "no_proxy")):
        yield Obstacle(f"NO_PROXY covers {agent.hosts[0]} (use --base-url)")


def _own_variables(
    agent: Agent, arguments: Sequence[str], environ: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The variables that the agent's settings set, and where each is set."""
    folder = environ.get(agent.folder[0]) or expanded(agent.folder[1])
    places = [(path, path) for path in (template.format(folder=folder) for template in agent.settings)]
    words = [part for argument in arguments for part in argument.split("=", argument.startswith("--"))]
    places += [(flag, value) for flag, value in pairwise(words) if flag == agent.settings_flag]
    values: dict[str, str] = {}
    sources: dict[str, str] = {}
    for source, place in places:
        for name, value in _read(place).items():
            values[name], sources[name] = str(value or ""), source
    return values, sources


def _read(place: str) -> dict[str, object]:
    """Settings that we can't read are for the agent to complain of. A pipe is left for the agent to read."""
    with suppress(OSError, ValueError, RecursionError):
        inline = place.lstrip().startswith("{")
        if inline or (Path(place).is_file() and not place.startswith("/dev/")):
            match json.loads(place if inline else Path(place).read_bytes()):
                case {"env": dict(variables)}:
                    return variables
    return {}
