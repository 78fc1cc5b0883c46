"""Starting Codex. It reads no base URL from its environment, but `-c` overrides its settings for one run."""

import json
import subprocess
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from pager.home.folder import expanded
from pager.home.settings import OPENAI_MOUNT, PUBLIC_OPENAI
from pager.launch.redirection import Redirection

_NO_DAEMON = "--no-daemon"
_HELP_SECONDS = 10


def redirect(launch: Redirection) -> None:
    program, *arguments = launch.command
    overrides = _values(arguments, "-c", "--config")
    settings = _settings(launch, [name for _, name in _values(arguments, "-p", "--profile")])
    for _, override in overrides:
        key, _, value = override.partition("=")
        settings |= _flat(_parse(override) or _parse(f"{key}={json.dumps(value)}"))
    provider = settings.get("model_provider", "openai")
    key = "openai_base_url" if provider == "openai" else f"model_providers.{provider}.base_url"
    url = ""
    if isinstance(own := settings.get(key), str) and own:
        url = launch.mount(own, f"Codex's {key}")
    elif provider == "openai" and not launch.https:
        url = launch.mount(PUBLIC_OPENAI, key, OPENAI_MOUNT)
    if url:
        last = overrides[-1][0] + 1 if overrides else 0  # the last override wins
        arguments[last:last] = ["-c", f"{key}={json.dumps(url)}"]
    # Its shared background server would bypass the proxy, or outlive it with its address.
    alone = [_NO_DAEMON] if _NO_DAEMON not in arguments and _NO_DAEMON in _help(program) else []
    launch.command = [program, *alone, *arguments]


def _values(arguments: list[str], short: str, long: str) -> list[tuple[int, str]]:
    """Each value of a flag, with its place."""
    found = []
    for place, word in enumerate(arguments[: arguments.index("--")] if "--" in arguments else arguments):
        if place and arguments[place - 1] in (short, long):
            found.append((place, word))
        elif word.startswith((short, f"{long}=")) and word != short:
            found.append((place, word.removeprefix(long if word.startswith(long) else short).removeprefix("=")))
    return found


def _settings(launch: Redirection, profiles: list[str]) -> dict[str, Any]:
    """By dotted key. Settings that we can't read are for Codex to complain of."""
    folder = launch.environ.get("CODEX_HOME") or expanded("~/.codex")
    settings: dict[str, Any] = {}
    for name in ["config.toml", *[f"{profile}.config.toml" for profile in profiles]]:
        with suppress(OSError, ValueError):
            settings |= _flat(_parse(Path(folder, name).read_text("utf-8-sig")))
    return settings


def _parse(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        return tomllib.loads(text)
    return {}


def _flat(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def _help(program: str) -> str:
    with suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run([program, "--help"], stdin=subprocess.DEVNULL, capture_output=True, timeout=_HELP_SECONDS)
        return done.stdout.decode(errors="replace")
    return ""
