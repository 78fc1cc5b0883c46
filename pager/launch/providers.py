"""Leading an agent to its provider through the proxy.

HTTPS mode is the better way: the agent keeps its own URL, wherever that is set, and its own signature stays good for
as long as the body does. Where that mode can't be had, the agent is given a base URL.
"""

import configparser
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Self

from msgspec.structs import replace

from pager.core.errors import UserError
from pager.dialects.providers.frames import has_botocore
from pager.dialects.providers.table import PROVIDERS, REGION, Provider
from pager.home.folder import expanded
from pager.home.settings import ProviderAddress, Settings
from pager.launch.agent_settings import AgentSettings
from pager.launch.agents import Agent
from pager.launch.environment import for_providers
from pager.proxy.routes import Endpoint, is_exempt, proxy_variable

# Other variables of AWS can name a program to run or a server to send a token to, which no project may choose for us.
_SAFE_IN_A_PROJECT = re.compile(
    "AWS_(?:(?:DEFAULT_)?(?:PROFILE|REGION)|ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|BEARER_TOKEN_BEDROCK)"
)
_CREDENTIAL_SCRIPT = "awsCredentialExport"
_HOST_NAME = re.compile(r"(?:[a-z0-9-]+\.)+[a-z][a-z0-9-]*")  # our CA vouches for no address and no top-level domain


class ChosenProviders:
    """The providers that an agent is switched to."""

    def __init__(self, agent: AgentSettings, own_ports: Collection[int | None] = ()) -> None:
        self._agent = agent
        self._own_ports = own_ports
        self.providers = [each for each in PROVIDERS.values() if agent.uses_providers and agent.is_on(each.switch)]

    @classmethod
    def of(cls, agent: Agent, arguments: Sequence[str], environ: Mapping[str, str]) -> Self:
        return cls(AgentSettings(agent, arguments, environ))

    @property
    def names(self) -> list[str]:
        return [provider.name for provider in self.providers]

    @property
    def signs(self) -> bool:
        """Whether the agent signs its requests, so that the proxy must too."""
        return any(each.service and not any(map(self._agent.is_on, each.unsigned_by)) for each in self.providers)

    @property
    def aws_variables(self) -> dict[str, str]:
        """Those that lead to the agent's credentials. Agents that differ in any of them share no proxy."""
        variables = {name: value for name, value in self._agent.variables.items() if name.startswith("AWS_")}
        return dict(sorted(variables.items())) | {"HOME": str(expanded("~"))}

    @property
    def can_be_decrypted(self) -> bool:
        """Whether HTTPS mode would get all their requests."""
        try:
            return all(map(self._can_decrypt, self.endpoints()))
        except UserError:  # an obstacle tells of it
            return True

    def obstacles(self, *, https: bool, takes_flags: bool) -> Iterator[str]:
        """Why the agent has to do without the proxy."""
        for provider in self.providers:
            if (self.signs or provider.has_frames) and not has_botocore():
                yield f"{provider.title} needs botocore (install the extra ctxpager[aws])"
            try:
                if not self.address_of(provider).urls(provider):
                    yield f"{provider.title} needs {provider.region_variables[0]} or {provider.url_variable} (set one)"
            except UserError as error:
                yield str(error).rstrip(".")
        if self.signs:
            yield from self._obstacles_to_signing()
        for name in () if https else self._overridden():
            source = self._agent.sources[name]
            if source.scope != "user" or self._agent.has_flag or not takes_flags:
                yield f"{source.name} sets {name} (set it in the shell instead)"

    def added_to(self, settings: Settings) -> Settings:
        """The settings of a proxy that serves them. Call it only where there is no obstacle."""
        hosts = [endpoint.host for endpoint in self.endpoints() if self._can_decrypt(endpoint)]
        return replace(
            settings,
            providers={provider.name: self.address_of(provider) for provider in self.providers},
            hosts=tuple(dict.fromkeys([*settings.hosts, *hosts])),
            aws_variables=self.aws_variables if self.signs else {},
        )

    def all_added_to(self, settings: Settings) -> Settings:
        """The same for a proxy that serves any client, and so every provider."""
        addresses = {name: self.address_of(provider) for name, provider in PROVIDERS.items()}
        return replace(self.added_to(settings), providers=addresses)

    def settings_over(self, url: str) -> str:
        """Settings that lead to this base URL, as JSON, if the user's own would override the variables. Else empty."""
        if not self._overridden():
            return ""
        return json.dumps({"env": {name: value or "" for name, value in for_providers(url, self.names).items()}})

    def address_of(self, provider: Provider) -> ProviderAddress:
        """Raises `UserError` for a URL or a region that is none."""
        variables = self._agent.variables
        url = variables.get(provider.url_variable, "")
        # The shell may still hold what an earlier `serve` printed.
        if url and not Endpoint.parse(url, provider.url_variable).is_local(self._own_ports):
            return ProviderAddress(base_url=url)
        named = [name for name in provider.region_variables if variables.get(name)][:1]
        more = [name for name in sorted(variables) if provider.more_regions and name.startswith(provider.more_regions)]
        for name in (*named, *more):
            if variables[name] and not re.fullmatch(REGION, variables[name]):
                raise UserError(f"{name} can't be part of a host's name. Write it in letters, digits and dashes.")
        main = variables[named[0]] if named else self._implied_region(provider)
        regions = [main, *[variables[name] for name in more]] if main else []
        return ProviderAddress(regions=tuple(dict.fromkeys(filter(None, regions))))

    def _implied_region(self, provider: Provider) -> str:
        """That of the AWS profile, or else Claude Code's default. No default is assumed for another client."""
        region = self._profiles_region() if provider.service else ""
        return region or (provider.default_region if provider in self.providers else "")

    def _profiles_region(self) -> str:
        """Without botocore, whose import would delay every start."""
        variables = self._agent.variables
        profile = variables.get("AWS_PROFILE") or "default"
        config = configparser.RawConfigParser(strict=False)
        for name, usual in (("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")):
            with suppress(configparser.Error, ValueError):
                config.read(expanded(variables.get(name) or f"~/.aws/{usual}"), "utf-8")
        regions = [config.get(section, "region", fallback="") for section in (profile, f"profile {profile}")]
        return next((region for region in regions if re.fullmatch(REGION, region)), "")

    def endpoints(self) -> list[Endpoint]:
        """Their base URLs."""
        urls = [(url, provider) for provider in self.providers for url in self.address_of(provider).urls(provider)]
        return [Endpoint.parse(url, provider.url_variable) for url, provider in urls]

    def _can_decrypt(self, endpoint: Endpoint) -> bool:
        is_public_https = (endpoint.scheme, endpoint.port) == ("https", 443) and _HOST_NAME.fullmatch(endpoint.host)
        exempt = proxy_variable(self._agent.variables, "no_proxy")
        return bool(is_public_https) and not is_exempt(endpoint.host, endpoint.port, exempt)

    def _overridden(self) -> list[str]:
        """Those of our variables that the agent's settings would override."""
        return [name for name in for_providers("", self.names) if name in self._agent.own]

    def _obstacles_to_signing(self) -> Iterator[str]:
        if source := self._agent.keys.get(_CREDENTIAL_SCRIPT):
            yield (
                f"{source.name} sets {_CREDENTIAL_SCRIPT}, whose credentials the proxy can't get "
                "(use credential_process in an AWS profile instead)"
            )
        for name, source in self._agent.sources.items():
            if name.startswith("AWS_") and source.scope == "project" and not _SAFE_IN_A_PROJECT.fullmatch(name):
                yield f"{source.name} sets {name} (set it in the shell instead)"
