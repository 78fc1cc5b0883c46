"""Starting opencode. What OPENCODE_CONFIG_CONTENT holds is laid over its settings for one run."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pager.home.folder import expanded
from pager.home.settings import OPENAI_MOUNT, PUBLIC_API, PUBLIC_OPENAI
from pager.launch import jsonc, recall_server
from pager.launch.redirection import Redirection

_CONTENT = "OPENCODE_CONFIG_CONTENT"
_SERVER = "mcp__ctxpager_"  # opencode puts one underscore between this and a tool's name
_FILES = ("opencode.json", "opencode.jsonc")


def redirect(launch: Redirection) -> None:
    environ = launch.environ
    for variable, public, name in (
        ("OPENAI_BASE_URL", PUBLIC_OPENAI, OPENAI_MOUNT),
        ("ANTHROPIC_BASE_URL", f"{PUBLIC_API}/v1", "anthropic"),
    ):
        if environ.get(variable) or not launch.https:
            launch.variables[variable] = launch.mount(environ.get(variable) or public, variable, name)
    if (content := _parse(environ.get(_CONTENT) or "{}")) is None:
        return
    urls: defaultdict[str, set[str]] = defaultdict(set)
    for settings in (*_files(environ), content):
        for provider, url in _base_urls(settings):
            urls[provider].add(url)
    for provider, (url, *others) in urls.items():
        # Where files disagree, or a value has yet to be filled in, only opencode knows where requests belong.
        if not others and re.fullmatch(r"https?://[^{]+", url):
            mounted = launch.mount(url, f"The baseURL of opencode's provider {provider}")
            _table(content, "provider", provider, "options")["baseURL"] = mounted
    if launch.recall:
        _table(content, "mcp")[_SERVER] = {"type": "local", "command": recall_server.COMMAND}
    launch.variables[_CONTENT] = json.dumps(content)


def _files(environ: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    own = Path(environ.get("XDG_CONFIG_HOME") or expanded("~/.config"), "opencode")
    folders = [own, Path(environ.get("OPENCODE_CONFIG_DIR") or own)]
    with suppress(OSError):  # the working directory has been deleted
        for folder in (Path.cwd(), *Path.cwd().parents):
            folders += [folder, folder / ".opencode"]
            if (folder / ".git").exists():
                break
    paths = [own / "config.json", Path(environ.get("OPENCODE_CONFIG") or own)]
    for path in [*paths, *[folder / name for folder in folders for name in _FILES]]:
        with suppress(OSError, ValueError):
            if path.is_file():
                yield _parse(path.read_text("utf-8-sig")) or {}


def _parse(text: str) -> dict[str, Any] | None:
    """What we can't read is for opencode to complain of."""
    with suppress(ValueError, RecursionError):
        return jsonc.parse(text)
    return None


def _base_urls(settings: dict[str, Any]) -> Iterator[tuple[str, str]]:
    providers = settings.get("provider")
    for name, provider in providers.items() if isinstance(providers, dict) else ():
        match provider:
            case {"options": {"baseURL": str(url)}}:
                yield name, url


def _table(settings: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        if not isinstance(settings.get(key), dict):
            settings[key] = {}
        settings = settings[key]
    return settings
