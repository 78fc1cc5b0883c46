"""The variables that lead an agent through the proxy."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from pager.home.settings import Settings
from pager.launch.agents import AGENTS
from pager.proxy.authority import ensure_authority
from pager.proxy.routes import proxy_variable
from pager.proxy.trust import trusting

# Every agent's, because any program may start one.
FOR_AGENTS = {name: value for agent in AGENTS for name, value in agent.variables.items()}


def leading_to(url: str, settings: Settings, environ: Mapping[str, str]) -> dict[str, str]:
    """For a proxy with one port."""
    return for_base_url(url, environ) if settings.https_port is None else for_https(url, settings, environ)


def for_base_url(url: str, environ: Mapping[str, str]) -> dict[str, str]:
    variables = {"ANTHROPIC_BASE_URL": url, **FOR_AGENTS}
    # Behind any base URL, older versions turn tool search off. Behind the user's own it was off already, and their
    # gateway may not know it.
    if not environ.get("ANTHROPIC_BASE_URL") and "ENABLE_TOOL_SEARCH" not in environ:
        variables["ENABLE_TOOL_SEARCH"] = "true"
    return variables | exempting(url, environ)


def exempting(url: str, environ: Mapping[str, str]) -> dict[str, str]:
    """The user's own proxy could not reach ours."""
    exempt = proxy_variable(environ, "no_proxy")
    if exempt != "*" and any(proxy_variable(environ, f"{scheme}_proxy") for scheme in ("http", "https", "all")):
        return dict.fromkeys(("NO_PROXY", "no_proxy"), f"{exempt},{urlsplit(url).hostname}".lstrip(","))
    return {}


def for_https(url: str, settings: Settings, environ: Mapping[str, str]) -> dict[str, str]:
    trust = trusting(ensure_authority(settings.home, settings.hosts), settings.home, environ)
    return {"HTTPS_PROXY": url, "https_proxy": url, **trust, **FOR_AGENTS}
