"""Putting tuned parameters into the user's config, whose other settings, comments and layout stay."""

import re
import stat
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import Any

import msgspec
import tomlkit
from msgspec.structs import replace

from pager.core.errors import UserError
from pager.core.text_files import decode
from pager.home.config import Config, read_config
from pager.home.folder import write_private
from replay.tuning.scores import Parameters, configured

COPY_NAME = "tuned.toml"
_LONE_RETURN = re.compile("\r(?!\n)")  # TOML allows the other two line endings, and those stay


def save(config: Config, changes: Parameters, path: Path, home: Path) -> Path:
    """`config` is what was tuned. If it is not what `path` says, that file stays, and a copy in the home is changed."""
    own, tuned = read_config(path, required=False), configured(config, changes)
    target = path if replace(own, store=config.store) == config else home / COPY_NAME
    try:
        document = tomlkit.parse(_LONE_RETURN.sub("\n", decode(path.read_bytes())) if path.exists() else "")
        _update(document, msgspec.to_builtins(own), msgspec.to_builtins(replace(tuned, store=own.store)))
        _overwrite(target.resolve(), tomlkit.dumps(document).encode())
    except OSError as error:
        flags = " ".join(f"--set {name}={value}" for name, value in changes.items())
        raise UserError(f"Can't write the config {target}: {error.strerror}. Run with: {flags}") from error
    return target


def _update(table: MutableMapping[str, Any], old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    for key in old.keys() - new.keys():
        del table[key]
    for key, value in new.items():
        if value == old.get(key):
            continue
        if isinstance(value, dict):
            table.setdefault(key, {})
            _update(table[key], old[key], value)
        else:
            table[key] = value


def _overwrite(path: Path, content: bytes) -> None:
    if not path.exists():
        write_private(path, content)
        return
    path.open("ab").close()  # a file that was made read-only is not to be replaced either
    write_private(path, content, stat.S_IMODE(path.stat().st_mode))
