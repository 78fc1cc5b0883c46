"""The two ways in which `doctor --live` reaches the real API: the SDK with a key, and the user's own Claude Code.

No error leaves here with the upstream's words, or the agent's. They may quote an account, a host or a path.
"""

import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pager.core.plain import Json
from pager.doctor.canary import Replies
from pager.doctor.experiments.bench import Failed, Send, Untested
from pager.doctor.experiments.forms import STRICT, STRICT_BETA
from pager.doctor.scratch import Scratch
from pager.launch import environment
from pager.launch.agents import CLAUDE_CODE
from pager.launch.launcher import UNDER_RUN
from pager.launch.providers import ChosenProviders

_TIMEOUT = 180  # seconds
_SUBSCRIPTION_TOKEN = "sk-ant-oat"  # how one begins. It is for the vendor's own clients only


def has_key() -> bool:
    """Whether the environment has a key for the API or for a gateway."""
    keys = [os.environ.get(name, "") for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")]
    return any(keys) and not any(key.startswith(_SUBSCRIPTION_TOKEN) for key in keys)


def has_sdk() -> bool:
    return find_spec("anthropic") is not None


@contextmanager
def through_sdk(url: str, headers: dict[str, str] | None = None) -> Iterator[Send]:
    """Gives a function that sends a request to this base URL, with the key of the environment."""
    import anthropic

    def send(request: Json) -> bytes:
        betas = {"anthropic-beta": STRICT_BETA} if request.get("thinking") == STRICT else {}
        fields: Any = request | {"extra_headers": betas}
        try:
            body: bytes = client.messages.with_raw_response.create(**fields).read()
        except anthropic.APIStatusError as error:
            raise Failed(error.status_code) from None
        except anthropic.AnthropicError:
            raise Failed from None
        return body

    with anthropic.Anthropic(
        base_url=url,
        default_headers=headers,
        http_client=anthropic.DefaultHttpxClient(trust_env=False),  # the user's proxy could not reach ours
        timeout=_TIMEOUT,
        max_retries=0,
    ) as client:
        yield send


class Claude:
    """The user's own Claude Code, in an empty project, behind a scratch proxy."""

    def __init__(self, program: str, model: str, proxy: Scratch, providers: ChosenProviders) -> None:
        self.folder: Path = proxy.settings.home / "project"
        self.folder.mkdir()
        changes = environment.leading_to(proxy.url, proxy.settings, os.environ)
        self._variables = environment.changed(os.environ, changes | {UNDER_RUN: "1"})
        is_https = proxy.settings.https_port is not None
        self._command = CLAUDE_CODE.with_settings(
            [program, "--model", model, "--strict-mcp-config", "--output-format", "stream-json", "--verbose"],
            "" if is_https else providers.settings_over(proxy.url),
        )

    def turn(self, prompt: str, flags: Sequence[str]) -> Replies:
        """The model's replies in one run. Raises `Untested` if that fails."""
        try:
            done = subprocess.run(
                [*self._command, *flags, "-p", prompt],
                cwd=self.folder,
                env=self._variables,
                input=b"",
                capture_output=True,
                timeout=_TIMEOUT,
            )
        except (OSError, subprocess.TimeoutExpired):
            raise Untested("claude did not start, or gave no answer in time") from None
        if done.returncode:
            raise Untested("claude failed (`claude -p hi` may tell why)")
        replies: dict[str, list[Json]] = {}
        for line in done.stdout.splitlines():
            with suppress(ValueError):
                match json.loads(line):
                    case {"type": "assistant", "message": {"id": str(name), "content": list(blocks)}}:
                        replies.setdefault(name, []).extend(blocks)
        return list(replies.values())
