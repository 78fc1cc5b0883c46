"""What a proxy is told when it starts."""

from pathlib import Path
from typing import Self

import msgspec

from pager.core.errors import UserError
from pager.dialects.providers.table import Provider
from pager.home.config import FILE_NAME, Config, read_config
from pager.home.prices import users_models
from policies.interface import is_replay_only

API_HOST = "api.anthropic.com"
PUBLIC_API = f"https://{API_HOST}"
OPENAI_HOST, CHATGPT_HOST = "api.openai.com", "chatgpt.com"
PUBLIC_OPENAI = f"https://{OPENAI_HOST}/v1"
ALL_HOSTS = (API_HOST, OPENAI_HOST, CHATGPT_HOST, "openrouter.ai")
MOUNT, OPENAI_MOUNT = "/{}/v1", "openai"
PROVIDER_MOUNT = "/provider/{}"
LOOPBACK = "127.0.0.1"
TOKEN_VARIABLE, TOKEN_USER = "CTXPAGER_TOKEN", "ctxpager"
TOKEN_HEADER = "x-ctxpager-token"


class ProviderAddress(msgspec.Struct, frozen=True):
    """Where the user reaches a provider: at a base URL of their own, or at its usual ones in some regions."""

    base_url: str = ""  # may hold a credential
    regions: tuple[str, ...] = ()  # the first is for a request that names none

    def urls(self, provider: Provider) -> list[str]:
        return [self.base_url] if self.base_url else [provider.url_in(region) for region in self.regions]


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    home: Path
    upstream: str = PUBLIC_API  # may hold a credential: keep it out of logs, messages and command lines
    mounts: dict[str, str] = {}  # more base URLs, by the name in `MOUNT` that leads to each. As secret as `upstream`
    one_upstream: bool = False  # the user named it, so it gets the requests for every API
    providers: dict[str, ProviderAddress] = {}  # those that it serves, by name
    aws_variables: dict[str, str] = {}  # the agent's, by which to find its credentials. They may be credentials
    hosts: tuple[str, ...] = (API_HOST,)  # those that HTTPS mode decrypts
    host: str = LOOPBACK
    token: str = ""  # a credential too. With one, every client must present it
    store: str = ""  # a database's URL, which may hold a password. Empty for the store in the home
    tls_certificate: Path | None = None  # with it, the listeners speak TLS
    tls_key: Path | None = None  # unless it is in the certificate's file
    drain_seconds: float = 0  # for which responses may go on after a SIGTERM
    port: int | None = None  # for base-URL mode; 0 is any free port, and None is no listener
    https_port: int | None = None  # likewise, for HTTPS mode
    replay_clock: bool = False
    shadow: bool = False
    capture: Path | None = None  # a folder
    command: str = "serve"  # the one that started it
    folder: str = ""  # the agent's, if we launched it
    config: Config = Config()

    def on_one_port(self, *, https: bool) -> Self:
        return msgspec.structs.replace(self, port=None if https else 0, https_port=0 if https else None)

    def to_json(self) -> bytes:
        return msgspec.json.encode(self, enc_hook=str)

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        return msgspec.json.decode(text, type=cls, dec_hook=lambda kind, value: kind(value))


def check_for_proxy(config: Config, home: Path) -> None:
    """Raise now what a proxy with this config and home would fail on, in the background."""
    users_models(home)
    if is_replay_only(config.make_policy()):
        raise UserError(
            f"The policy {config.policy!r} is for replay only: it edits what comes before the model's thinking, "
            f"which the API rejects. Try `ctxpager replay --policy {config.policy}`."
        )


def config_for_proxy(home: Path) -> Config:
    """The home's own config, for a proxy that is given no flags."""
    config = read_config(home / FILE_NAME, required=False)
    check_for_proxy(config, home)
    return config
