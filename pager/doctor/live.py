"""The canary on the real API: through the SDK with a key, or through the user's own Claude Code."""

import json
import os
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pager.core.errors import UserError
from pager.core.plain import Json
from pager.core.traits import OPT_IN_HEADER
from pager.doctor.canary import QUESTION, Canary, Replies
from pager.doctor.finding import Finding
from pager.doctor.scratch import Cloud, scratch_proxy
from pager.home.prices import users_models
from pager.launch import environment
from pager.launch.agents import CLAUDE_CODE
from pager.launch.launcher import UNDER_RUN, can_use_https
from pager.launch.providers import ChosenProviders

_TIMEOUT = 180  # seconds
_MAX_TOKENS = 2000
# Without this, the API may drop thinking that does not match, and say nothing.
_STRICT_BETA = "thinking-binding-controls-2026-08-01"
_STRICT = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "error"}}


def through_sdk(upstream: str, model: str) -> Iterator[Finding]:
    import anthropic

    def send(request: Json) -> list[Json]:
        strict = users_models(proxy.settings.home)[model].binds_thinking
        fields: Any = request | {"stream": False, "max_tokens": _MAX_TOKENS, "system": request["system"][1:]}
        fields |= {"thinking": _STRICT, "extra_headers": {"anthropic-beta": _STRICT_BETA}} if strict else {}
        return [block.to_dict() for block in client.messages.create(**fields).content]

    canary, replies, error = Canary(), [], ""
    with (
        scratch_proxy(upstream) as proxy,
        anthropic.Anthropic(
            base_url=proxy.url,
            default_headers={OPT_IN_HEADER: str(uuid.uuid4())},
            http_client=anthropic.DefaultHttpxClient(trust_env=False),  # the user's proxy could not reach ours
            timeout=_TIMEOUT,
            max_retries=0,
        ) as client,
    ):
        try:
            replies = canary.ask(model, send)
        except anthropic.AnthropicError as refusal:
            error = f"the API answered: {refusal}"
    return canary.judge(replies, proxy.events, error)


def through_claude(program: str, upstream: str, model: str, cloud: Cloud | None = None) -> Iterator[Finding]:
    canary, replies, error, session = Canary(), [], "", str(uuid.uuid4())
    providers = cloud.providers if cloud else ChosenProviders.of(CLAUDE_CODE, (), os.environ)
    https = can_use_https(CLAUDE_CODE, os.environ, providers)
    with scratch_proxy(upstream, https=https, cloud=cloud) as proxy:
        (folder := proxy.settings.home / "project").mkdir()
        for name, text in canary.files.items():
            (folder / name).write_text(text)
        changes = environment.leading_to(proxy.url, proxy.settings, os.environ)
        variables = environment.changed(os.environ, changes | {UNDER_RUN: "1"})
        command = CLAUDE_CODE.with_recall(
            [program, "--model", model, "--tools=Read", "--strict-mcp-config", "--max-turns=8"]
        )
        command = CLAUDE_CODE.with_settings(command, "" if https else providers.settings_over(proxy.url))
        reading = f"Read {', '.join(canary.files)}, with one call in each reply. Then say only: done."
        try:
            _turn([*command, "--session-id", session, "-p", reading], folder, variables)
            replies = _turn([*command, "--resume", session, "-p", QUESTION], folder, variables)
        except UserError as failure:
            error = str(failure)
    return canary.judge(replies, proxy.events, error)


def _turn(command: list[str], folder: Path, variables: dict[str, str]) -> Replies:
    try:
        done = subprocess.run(
            [*command, "--output-format", "stream-json", "--verbose"],
            cwd=folder,
            env=variables,
            input=b"",
            capture_output=True,
            timeout=_TIMEOUT,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UserError("claude did not start, or gave no answer in time") from error
    replies: dict[str, list[Json]] = {}
    result = done.stderr.decode(errors="replace").strip()
    for line in done.stdout.splitlines():
        with suppress(ValueError):
            match json.loads(line):
                case {"type": "assistant", "message": {"id": str(name), "content": list(blocks)}}:
                    replies.setdefault(name, []).extend(blocks)
                case {"type": "result", "result": str(text)} | {"type": "result", "subtype": str(text)}:
                    result = text
    if done.returncode:
        raise UserError(f"claude failed: {result[:300]}")
    return list(replies.values())
