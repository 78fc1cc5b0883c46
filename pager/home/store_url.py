"""The URL of a store in PostgreSQL. It may have a password, so nothing but the connection gets it whole."""

import os
import re
from pathlib import Path

from pager.core.errors import UserError
from pager.core.text_files import decode, read_toml

STORE_VARIABLE = "CTXPAGER_STORE"
HOW_TO_WRITE = (
    "Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any @ / ? or % in the password as %40 %2F %3F %25."
)
# It is strict, because a password that a slip has put into the place would be quoted in errors.
_HOST = r"(?:\[[\w:.%]*\]|[\w.%-]*)(?::\d*)?"
_URL = re.compile(
    r"(?P<scheme>postgres(?:ql)?://)"
    r"(?:(?P<user>[^:@/?]*)(?::[^@/?]*)?@)?"
    rf"(?P<place>{_HOST}(?:,{_HOST})*(?:/[^@?=]*)?)"
    r"(?:\?[^@]*)?"
)
_UNCOMMENTED_URL = re.compile(r"^[^#\n]*postgres(?:ql)?://", re.MULTILINE)


def store_url(flag: str | None, config: Path) -> str:
    """By the flag, the environment or the config file. Empty for the store in the home."""
    url = os.environ.get(STORE_VARIABLE) or _in_config(config) if flag is None else flag
    without_password(url)
    return url.strip()


def without_password(url: str) -> str:
    """What may be shown of a URL. Raises `UserError` if it is none of PostgreSQL's."""
    if not url.strip():
        return ""
    if not (parts := _URL.fullmatch(url.strip())):
        raise UserError(f"The store's URL is not one of PostgreSQL. {HOW_TO_WRITE}")
    user = f"{parts['user']}@" if parts["user"] else ""
    return parts["scheme"] + user + parts["place"]


def _in_config(path: Path) -> str:
    """A mistake in the file must not keep `off` or `check` from working, unless they would get the wrong store."""
    try:
        table = read_toml(path, "config")
    except OSError:
        return ""
    except UserError:
        if _UNCOMMENTED_URL.search(decode(path.read_bytes(), "replace")):
            raise
        return ""
    match table:
        case {"store": {"url": str(url)}}:
            return url
        case {"store": str(misplaced)} | {"url": str(misplaced)} if "://" in misplaced:
            raise UserError(f'In {path}: the database is named by url = "..." in the table [store]. Move it there.')
    return ""
