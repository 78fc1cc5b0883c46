"""Which provider a request is for, and where it goes.

In HTTPS mode the host tells. On the base-URL port it is the mount, or else a path or a signature that only one
provider has. The region is the request's own wherever it names one.
"""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import NamedTuple

from pager.core.errors import UserError
from pager.dialects.providers.envelopes import envelope_of
from pager.dialects.providers.signatures import signature_of
from pager.dialects.providers.table import PROVIDERS, Provider
from pager.home.settings import PROVIDER_MOUNT, Settings
from pager.proxy.routes import Endpoint

_parsed = lru_cache(64)(Endpoint.parse)


class Destination(NamedTuple):
    """Where one request goes."""

    upstream: Endpoint
    path: str  # under the upstream's URL
    provider: Provider | None = None
    route: str = ""  # the path under the provider's base URL


class NoRegion(Exception):
    """Neither the request nor the proxy's environment says where a provider is."""

    def __init__(self, provider: Provider) -> None:
        super().__init__(
            f"this request doesn't say where {provider.title} is. "
            f"Start the proxy with {provider.region_variables[0]} or {provider.url_variable} set."
        )
        self.provider = provider


class ProviderRoutes:
    """The providers that one proxy serves."""

    def __init__(self, settings: Settings, own_ports: Collection[int | None] = ()) -> None:
        self._addresses = settings.providers
        self._providers = [PROVIDERS[name] for name in settings.providers]
        self._only = Endpoint.parse(settings.upstream, "The upstream") if settings.one_upstream else None
        self._bases = [
            (provider, _parsed(url, provider.url_variable))
            for provider in self._providers
            for url in self._addresses[provider.name].urls(provider)
        ]
        for provider, base in self._bases:
            if base.is_local(own_ports):
                raise UserError(f"{provider.url_variable} is this proxy's own port. Set it to the provider's address.")

    def by_https(self, host: str, path: str, headers: Mapping[str, str]) -> Destination | None:
        """None if it is for no provider."""
        found = [(each, base) for each, base in self._bases if base.host == host and path.startswith(f"{base.prefix}/")]
        if not found:
            return None
        signature = signature_of(headers)  # two providers may be behind one gateway
        provider, base = next((each for each in found if signature and each[0].service == signature.service), found[0])
        route = path.removeprefix(base.prefix)
        if self._only:
            return _at(self._only, provider, route)
        return Destination(Endpoint("https", host, 443), path, provider, route)

    def by_base_url(self, path: str, headers: Mapping[str, str]) -> Destination | None:
        """None if it is for no provider. Raises `NoRegion`."""
        for provider in self._providers:
            mount = PROVIDER_MOUNT.format(provider.name)
            if path.startswith(f"{mount}/"):
                return self._to(provider, path.removeprefix(mount), headers)
        for provider in self._providers:
            route = path.removeprefix(provider.prefix) if path.startswith(f"{provider.prefix}/") else path
            if self._is_for(provider, path, route, headers):
                if self._only:
                    return Destination(self._only, path, provider, route)
                return self._to(provider, route, headers)
        return None

    def _is_for(self, provider: Provider, path: str, route: str, headers: Mapping[str, str]) -> bool:
        if provider.paths:
            return bool(re.match(provider.paths, path))
        if provider.service:
            signature = signature_of(headers)
            return signature is not None and signature.service == provider.service
        # Gateways have this path and this header too, so they count only where the user has named a resource.
        looks_so = route != path or provider.key_header in headers
        return looks_so and route.startswith("/v1/messages") and bool(self._addresses[provider.name].urls(provider))

    def _to(self, provider: Provider, route: str, headers: Mapping[str, str]) -> Destination:
        if self._only:
            return _at(self._only, provider, route)
        address = self._addresses[provider.name]
        url = address.base_url or provider.url_in(self._region(provider, route, headers), route)
        return Destination(_parsed(url, provider.url_variable), route, provider, route)

    def _region(self, provider: Provider, route: str, headers: Mapping[str, str]) -> str:
        if provider.service and (signature := signature_of(headers)):
            return signature.region
        if (envelope := envelope_of(route)) and envelope.region and envelope.provider == provider.name:
            return envelope.region
        if regions := self._addresses[provider.name].regions:
            return regions[0]
        raise NoRegion(provider)


def _at(upstream: Endpoint, provider: Provider, route: str) -> Destination:
    """The user's one upstream stands for the provider's host, or for its whole base URL if it ends as that does."""
    path = route if upstream.prefix.endswith(provider.prefix) else provider.prefix + route
    return Destination(upstream, path, provider, route)
