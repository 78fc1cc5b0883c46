"""What would keep an agent's requests from the proxy, found before it starts."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pager.launch.agent_settings import AgentSettings
from pager.launch.agents import Agent
from pager.launch.providers import ChosenProviders
from pager.proxy.routes import is_exempt, is_public_api, proxy_variable

ROUTING = ("HTTPS_PROXY", "https_proxy", "NODE_EXTRA_CA_CERTS")


class Obstacle(NamedTuple):
    reason: str  # names variables and files, but no value: it may hold a credential
    breaks: bool = False  # the agent would not just bypass the proxy, but fail behind it


def obstacles(
    agent: Agent, arguments: Sequence[str], environ: Mapping[str, str], *, https: bool, may_add_flags: bool = True
) -> Iterator[Obstacle]:
    settings = AgentSettings(agent, arguments, environ)
    own, sources, variables = settings.own, settings.sources, settings.variables
    for word in agent.detached_by(arguments):
        yield Obstacle(f"with {word}, {agent.name} would outlive the proxy (use `ctxpager install`)", breaks=True)
    if variables.get(agent.client_certificate):
        yield Obstacle(f"the proxy can't present the certificate in {agent.client_certificate}", breaks=True)
    # The proxy does not take these over: a project's settings may not be trusted with the user's credentials.
    for name in ROUTING:
        if own.get(name) and (https or own[name] != environ.get(name)):
            yield Obstacle(f"{sources[name].name} sets {name} (set it in the shell instead)", breaks=True)
    for name, place in agent.bypasses.items():
        if settings.is_on(name):
            yield Obstacle(f"{name} sends {agent.name} to {place}")
    if (chosen := ChosenProviders(settings)).providers:
        for reason in chosen.obstacles(https=https, takes_flags=may_add_flags and agent.takes_flags(arguments)):
            yield Obstacle(reason, breaks=True)
        return  # the rest is about the API's own host
    if (url := own.get("ANTHROPIC_BASE_URL")) and not (https and is_public_api(url)):
        yield Obstacle(f"{sources['ANTHROPIC_BASE_URL'].name} sets ANTHROPIC_BASE_URL (set it in the shell instead)")
    if https and is_exempt(agent.hosts[0], 443, proxy_variable(variables, "no_proxy")):
        yield Obstacle(f"NO_PROXY covers {agent.hosts[0]} (use --base-url)")
