"""Where requests go: the upstream, and the user's own proxy on the way to it or to any other host."""

import base64
import ipaddress
import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Literal, Self
from urllib.parse import quote, unquote_to_bytes, urlsplit

import msgspec

from pager.core.errors import UserError
from pager.dialects.providers.table import PROVIDERS
from pager.home.settings import API_HOST, CHATGPT_HOST, MOUNT, OPENAI_HOST, OPENAI_MOUNT, PUBLIC_OPENAI, Settings

DEFAULT_PORTS = {"http": 80, "https": 443}
_HOSTS_KEPT = 16  # every request asks about the same few, and to parse addresses and networks is slow
_OPENAI_PATHS = ("/v1/responses", "/v1/chat/completions")


class Endpoint(msgspec.Struct, frozen=True):
    """A checked URL."""

    scheme: Literal["http", "https"]
    host: str
    port: int
    prefix: str = ""
    query: str = ""
    authorization: str = ""  # from the URL's user and password

    @classmethod
    def parse(cls, url: str, source: str) -> Self:
        """`source` names the flag or variable in an error, which never quotes the URL: it may hold a credential."""
        try:
            parts = urlsplit(url.strip())
            host = (parts.hostname or "").encode("idna").decode()
            if parts.scheme not in DEFAULT_PORTS or parts.port == 0 or not re.fullmatch(r"[\w.:-]+", host):
                raise ValueError
        except ValueError:
            raise UserError(f"{source} is not a usable URL. Write it as http(s)://host[:port][/path].") from None
        login = unquote_to_bytes(f"{parts.username}:{parts.password or ''}") if parts.username else b""
        return cls(
            "https" if parts.scheme == "https" else "http",
            host,
            parts.port or DEFAULT_PORTS[parts.scheme],
            _escape(parts.path.rstrip("/")),
            _escape(parts.query),
            f"Basic {base64.b64encode(login).decode()}" if login else "",
        )

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == DEFAULT_PORTS[self.scheme] else f"{host}:{self.port}"

    def __repr__(self) -> str:
        """The part that is safe to show: gateways put keys in paths, too."""
        return f"{self.scheme}://{self.authority}"

    def target(self, path: str) -> str:
        """A client's path and query, under this URL."""
        separator = "&" if "?" in path else "?"
        return self.prefix + path + (separator + self.query if self.query else "")

    def is_local(self, ports: Collection[int | None]) -> bool:
        return is_loopback(self.host) and self.port in ports


_OPENAI = Endpoint("https", OPENAI_HOST, 443, "/v1")
_CHATGPT = Endpoint("https", CHATGPT_HOST, 443, "/backend-api/codex")


class Routes:
    def __init__(self, settings: Settings, environ: Mapping[str, str], own_ports: Collection[int | None] = ()) -> None:
        self.upstream = Endpoint.parse(settings.upstream, "The upstream")
        self.hosts = settings.hosts
        self._only = settings.one_upstream
        mounts = {OPENAI_MOUNT: PUBLIC_OPENAI} | settings.mounts
        self._mounts = {MOUNT.format(name): Endpoint.parse(url, "A base URL") for name, url in mounts.items()}
        self._guesses = self._only or is_public_api(settings.upstream)
        urls = [url for name, address in settings.providers.items() for url in address.urls(PROVIDERS[name])]
        clouds = [Endpoint.parse(url, "A provider's base URL") for url in urls]
        self._apis = {(api.host, api.port) for api in (self.upstream, *self._mounts.values(), *clouds)}
        if self.upstream.is_local(own_ports):
            raise UserError("The upstream is this proxy's own port. Give the API's address with --upstream.")
        self._exempt = proxy_variable(environ, "no_proxy")
        self._proxies: dict[str, Endpoint] = {}
        for scheme in DEFAULT_PORTS:
            if url := proxy_variable(environ, f"{scheme}_proxy"):
                proxy = Endpoint.parse(url if "://" in url else f"http://{url}", f"{scheme.upper()}_PROXY")
                if not proxy.is_local(own_ports):  # the shell may still hold what an earlier `serve` printed
                    self._proxies[scheme] = proxy

    def by_base_url(self, path: str, *, chatgpt: bool) -> tuple[Endpoint, str]:
        """Where a request goes, and its path under that URL. `chatgpt` says that it has a ChatGPT login."""
        if self._guesses and path.startswith(_OPENAI_PATHS):  # or an OpenAI key would go to Anthropic
            path = f"/{OPENAI_MOUNT}{path}"
        for mount, api in self._mounts.items():
            if path.startswith(f"{mount}/"):
                rest = path.removeprefix(mount)
                return self._at_the_upstream(f"/v1{rest}") or (_CHATGPT if chatgpt and api == _OPENAI else api, rest)
        return self.upstream, path

    def by_https(self, host: str, path: str) -> tuple[Endpoint, str]:
        if host == API_HOST:
            return self.upstream, path
        return self._at_the_upstream(path) or (Endpoint("https", host, 443), path)

    def _at_the_upstream(self, path: str) -> tuple[Endpoint, str] | None:
        """OpenAI's base URLs end in the version and Anthropic's don't, so the user's may be either."""
        if not self._only:
            return None
        return self.upstream, re.sub("^(?:/api)?/v1(?=/)", "", path) if self.upstream.prefix.endswith("/v1") else path

    def proxy_for(self, scheme: str, host: str, port: int) -> Endpoint | None:
        if is_exempt(host, port, self._exempt):
            return None
        if (host, port) not in self._apis:
            return self._proxies.get(scheme)
        if is_loopback(host):
            return None  # another machine can't reach it
        return self._proxies.get(scheme) or self._proxies.get("http")  # as the agent would have done

    def proxy_authorization(self, address: tuple[str, int] | None) -> str:
        return next((p.authorization for p in self._proxies.values() if (p.host, p.port) == address), "")


def is_public_api(url: str) -> bool:
    return url.strip().rstrip("/").lower() in (f"https://{API_HOST}", f"https://{API_HOST}:443")


def proxy_variable(environ: Mapping[str, str], name: str) -> str:
    return environ.get(name) or environ.get(name.upper(), "")


@lru_cache(_HOSTS_KEPT)
def is_exempt(host: str, port: int, no_proxy: str) -> bool:
    """Whether a NO_PROXY list covers a host: by `*`, by a domain with or without a port, or by a network."""
    host = host.lower()
    for entry in no_proxy.lower().replace(",", " ").split():
        name = entry.removesuffix(f":{port}").lstrip("*.").strip("[]")
        if entry == "*" or f".{host}".endswith(f".{name}") or _in_network(host, name):
            return True
    return False


@lru_cache(_HOSTS_KEPT)
def is_loopback(host: str) -> bool:
    return host == "localhost" or any(_in_network(host, net) for net in ("127.0.0.0/8", "::1", "::ffff:127.0.0.0/104"))


def _in_network(host: str, network: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
    except ValueError:
        return False


def _escape(text: str) -> str:
    return quote(text, safe="%/:=&?+,;@!$'()*", errors="surrogateescape")
