"""Leading an agent's requests through the proxy, where its settings give it base URLs of its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pager.home.settings import MOUNT
from pager.proxy.routes import Endpoint


@dataclass
class Redirection:
    """One launch. An agent's own module changes its command and adds to its variables."""

    command: list[str]
    environ: Mapping[str, str]
    url: str  # of the base-URL port
    https: bool  # the public APIs are reached through HTTPS mode already
    recall: bool  # our MCP server is wanted
    variables: dict[str, str] = field(default_factory=dict)
    mounts: dict[str, str] = field(default_factory=dict)

    def mount(self, base_url: str, source: str, name: str = "") -> str:
        """The base URL that leads there through the proxy. `source` names the setting in an error."""
        Endpoint.parse(base_url, source)
        name = name or f"upstream{len(self.mounts) + 1}"
        self.mounts[name] = base_url
        return self.url + MOUNT.format(name)
