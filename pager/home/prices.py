"""The user's own prices, which a file in the home can add to ours."""

import os
from pathlib import Path

from pager.core.models import Models, bundled_models
from pager.home.aliases import read_aliases
from pager.home.folder import locate_home

FILE_NAME = "prices.toml"


def users_models(home: Path | None) -> Models:
    """With the prices in the home, if it has any, and the aliases that its proxies have learnt."""
    path = locate_home(home) / FILE_NAME
    models = Models(path) if os.path.exists(path) else bundled_models()  # noqa: PTH110 (pathlib's raises for a closed folder)
    return models.with_aliases(read_aliases(path.parent))
