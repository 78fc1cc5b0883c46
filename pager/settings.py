"""What a proxy is told when it starts."""

from pathlib import Path
from typing import Self

import msgspec

from pager.config import Config

API_HOST = "api.anthropic.com"
PUBLIC_API = f"https://{API_HOST}"
OPENAI_HOST, CHATGPT_HOST = "api.openai.com", "chatgpt.com"
PUBLIC_OPENAI = f"https://{OPENAI_HOST}/v1"
ALL_HOSTS = (API_HOST, OPENAI_HOST, CHATGPT_HOST, "openrouter.ai")
MOUNT, OPENAI_MOUNT = "/{}/v1", "openai"
LOOPBACK = "127.0.0.1"
TOKEN_VARIABLE, TOKEN_USER = "CTXPAGER_TOKEN", "ctxpager"


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    home: Path
    upstream: str = PUBLIC_API  # may hold a credential: keep it out of logs, messages and command lines
    mounts: dict[str, str] = {}  # more base URLs, by the name in `MOUNT` that leads to each. As secret as `upstream`
    one_upstream: bool = False  # the user named it, so it gets the requests for every API
    hosts: tuple[str, ...] = (API_HOST,)  # those that HTTPS mode decrypts
    host: str = LOOPBACK
    token: str = ""  # a credential too. With one, every client must present it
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
