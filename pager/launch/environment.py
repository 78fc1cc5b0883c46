"""The variables that lead an agent through the proxy."""

from collections.abc import Iterable, Mapping
from urllib.parse import urlsplit

from pager.dialects.providers.table import PROVIDERS
from pager.home.settings import PROVIDER_MOUNT, Settings
from pager.launch.agents import AGENTS
from pager.proxy.authority import ensure_authority
from pager.proxy.routes import proxy_variable
from pager.proxy.trust import trusting

# Every agent's, because any program may start one.
FOR_AGENTS = {name: value for agent in AGENTS for name, value in agent.variables.items()}


type Changes = dict[str, str | None]
"""To an environment. None unsets a variable."""


def changed(environ: Mapping[str, str], changes: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in {**environ, **changes}.items() if value is not None}


def leading_to(url: str, settings: Settings, environ: Mapping[str, str]) -> Changes:
    """For a proxy with one port."""
    if settings.https_port is None:
        return for_base_url(url, environ, settings.providers)
    return {**for_https(url, settings, environ)}


def for_base_url(url: str, environ: Mapping[str, str], providers: Iterable[str] = ()) -> Changes:
    mounts = for_providers(url, providers)
    variables: Changes = {"ANTHROPIC_BASE_URL": url, **FOR_AGENTS, **mounts}
    # Behind any base URL, older versions turn tool search off. Behind the user's own it was off already, and their
    # gateway may not know it. On a provider, the agent knows best which models have it.
    if not mounts and not environ.get("ANTHROPIC_BASE_URL") and "ENABLE_TOOL_SEARCH" not in environ:
        variables["ENABLE_TOOL_SEARCH"] = "true"
    return variables | exempting(url, environ)


def for_providers(url: str, providers: Iterable[str]) -> Changes:
    """Those that lead the clients of these providers to the base-URL port."""
    variables: Changes = {}
    for provider in (PROVIDERS[name] for name in providers):
        variables[provider.url_variable] = url + PROVIDER_MOUNT.format(provider.name)
        if provider.region_excludes_url:
            variables |= dict.fromkeys(provider.region_variables)
    return variables


def exempting(url: str, environ: Mapping[str, str]) -> dict[str, str]:
    """The user's own proxy could not reach ours."""
    exempt = proxy_variable(environ, "no_proxy")
    if exempt != "*" and any(proxy_variable(environ, f"{scheme}_proxy") for scheme in ("http", "https", "all")):
        return dict.fromkeys(("NO_PROXY", "no_proxy"), f"{exempt},{urlsplit(url).hostname}".lstrip(","))
    return {}


def for_https(url: str, settings: Settings, environ: Mapping[str, str]) -> dict[str, str]:
    trust = trusting(ensure_authority(settings.home, settings.hosts), settings.home, environ)
    return {"HTTPS_PROXY": url, "https_proxy": url, **trust, **FOR_AGENTS}
