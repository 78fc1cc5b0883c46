"""Reading the text files that people write, as their editors and shells save them."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from pager.core.errors import UserError


def decode(data: bytes, errors: str = "strict") -> str:
    """The text of a file in UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    return data.decode(json.detect_encoding(data), errors)


def read_toml(path: Path, title: str) -> dict[str, Any]:
    """The table in a TOML file. Raises `OSError`, or a `UserError` that calls the file by its `title`."""
    try:
        text = re.sub("\r\n?", "\n", decode(path.read_bytes()))
    except UnicodeDecodeError as error:
        raise UserError(f"The {title} {path} is not in UTF-8 or UTF-16. Save it as UTF-8.") from error
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = " The file has no-break spaces, which look like plain ones." if "\xa0" in text else ""
        raise UserError(f"The {title} {path} is not valid TOML: {error}. Mend or remove that line.{hint}") from error
