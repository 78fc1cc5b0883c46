"""Which models are behind names that don't tell, such as those of application profiles and of deployments.

A provider's response names the model. That is kept in a file of the home, so that a conversation meets the same rules
after a restart, and replay finds the same prices.
"""

from contextlib import suppress
from pathlib import Path

import msgspec

from pager.core.models import Models
from pager.home.folder import write_private

_FILE_NAME = "aliases.json"
_MOST = 256


def read_aliases(home: Path) -> dict[str, str]:
    """Empty if the file is missing or damaged: the next response teaches each again."""
    try:
        return msgspec.json.decode((home / _FILE_NAME).read_bytes(), type=dict[str, str])
    except (OSError, ValueError):
        return {}


def learn_alias(home: Path, models: Models, asked_for: str, answered: str) -> None:
    """Note which model has answered, if that is a known one and the name that was asked for is none."""
    is_alias = asked_for in models.aliases or models[asked_for].assumed
    if not is_alias or models[answered].assumed or models[answered] == models[asked_for]:
        return
    models.aliases[asked_for] = models[answered].names[0]
    kept = read_aliases(home) | {asked_for: models.aliases[asked_for]}  # other proxies write it too
    with suppress(OSError):  # this proxy still knows it
        write_private(home / _FILE_NAME, msgspec.json.encode(dict(list(kept.items())[-_MOST:])))
