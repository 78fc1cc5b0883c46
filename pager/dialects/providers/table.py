"""The table of providers (data/providers.toml)."""

import re
import tomllib
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

import msgspec

REGION = r"[A-Za-z0-9][A-Za-z0-9-]{0,62}"  # it becomes part of a host's name, so it may hold nothing else


class Lack(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A feature of the API that a provider is presumed not to have."""

    quirk: str
    models: tuple[str, ...] = ()
    unless_beta: str = ""


class Provider(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One cloud's way to Claude. The data file explains the fields."""

    name: str
    title: str
    switch: str
    url_variable: str
    url: str
    region_variables: tuple[str, ...]
    sdk_client: str
    urls: dict[str, str] = {}
    profiles_url: str = ""  # where its inference profiles are listed
    more_regions: str = ""
    default_region: str = ""
    region_excludes_url: bool = False
    paths: str = ""
    key_header: str = ""  # one that only its clients send
    service: str = ""
    unsigned_by: tuple[str, ...] = ()
    model_routes: tuple[str, ...] = ()
    has_frames: bool = False
    errors: Literal["anthropic", "aws", "google"] = "anthropic"
    lacks: tuple[Lack, ...] = ()

    @property
    def prefix(self) -> str:
        """The path in its usual base URL."""
        return urlsplit(self.url).path

    def url_in(self, region: str, route: str = "") -> str:
        """The usual base URL for a request with this path under it."""
        if self.profiles_url and route.startswith("/inference-profiles"):
            return self.profiles_url.format(region=region)
        return self.urls.get(region) or self.url.format(region=region)

    def is_model_route(self, method: str, route: str) -> bool:
        """Whether a request calls a model or looks one up. `route` is its path under the base URL."""
        request = f"{method} {route.partition('?')[0]}"
        return any(re.fullmatch(pattern, request) for pattern in self.model_routes)


def _read() -> dict[str, Provider]:
    table = tomllib.loads((Path(__file__).parents[2] / "data" / "providers.toml").read_text("utf-8"))
    return {name: msgspec.convert(fields | {"name": name}, Provider) for name, fields in table.items()}


PROVIDERS = _read()
