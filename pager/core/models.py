"""Prices and rules by model. They are dated data (data/models.toml), which a user's file can add to or override."""

import copy
import re
import tomllib
from datetime import date
from functools import cache
from pathlib import Path

import msgspec

from pager.core.cache import Caching, Usage
from pager.core.errors import UserError

FORMAT = 1
_BUNDLED = Path(__file__).parents[1] / "data" / "models.toml"
# What gateways and clients put around a model's name: a provider's prefix, a date, a window such as "[1m]".
_DECORATION = re.compile(r"^.*?(?=claude-)|^.*/(?=gpt-)|(?:[-@]\d{8}|-\d{4}-\d\d-\d\d|-latest|\[).*$")


class Prices(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """US dollars per million tokens."""

    input: float
    output: float
    write_5m: float
    write_1h: float
    read: float

    def cost(self, usage: Usage) -> float:
        written = usage.write_5m * self.write_5m + usage.write_1h * self.write_1h
        return (usage.uncached * self.input + usage.read * self.read + written + usage.output * self.output) / 1e6


class Model(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    prices: Prices
    names: tuple[str, ...] = ()
    long_prompt: int = 0
    long_prices: Prices | None = None  # for a prompt of more than `long_prompt` tokens
    window: int = 1_000_000
    cache_minimum: int = 1024
    caching: Caching = "marked"
    cache_seconds: int = 0  # how long an automatic cache keeps an entry
    binds_thinking: bool = True  # an edit invalidates all the thinking after it
    keeps_thinking: bool = True  # the thinking of finished turns stays in the context
    defers_tools: bool = True  # it can be given tools that stay outside the prompt until a result refers to them
    sheds_thinking: bool = True  # thinking may be left out of a reply that stays
    image_tokens: int = 4784

    @property
    def assumed(self) -> bool:
        """The model is unknown, so its prices are ratios and not dollars."""
        return not self.names

    def prices_at(self, context: int) -> Prices:
        return self.long_prices if self.long_prices and context > self.long_prompt else self.prices

    def cost(self, usage: Usage) -> float:
        return self.prices_at(usage.context).cost(usage)


class _File(msgspec.Struct, forbid_unknown_fields=True):
    format: int = FORMAT
    as_of: date | None = None
    assumed: Model | None = None
    assumed_of: dict[str, Model] = {}  # by provider
    models: list[Model] = []


class Models:
    """The bundled table, with the entries of `override` on top."""

    def __init__(self, override: Path | None = None) -> None:
        bundled = _read(_BUNDLED)
        own = _read(override) if override else _File()
        assert bundled.assumed and bundled.as_of
        self.as_of = own.as_of or bundled.as_of
        self._assumed = own.assumed or bundled.assumed
        self._assumed_of = bundled.assumed_of | own.assumed_of
        self._provider = ""
        self._by_name = {name: model for model in bundled.models + own.models for name in model.names}

    @property
    def names(self) -> list[str]:
        return list(self._by_name)

    def __getitem__(self, name: str) -> Model:
        known = self._by_name
        assumed = self._assumed if "claude" in name else self._assumed_of.get(self._provider, self._assumed)
        bare = "" if name in known else _DECORATION.sub("", name)
        return known.get(name) or known.get(bare) or known.get(bare.replace(".", "-"), assumed)

    def assuming(self, provider: str) -> "Models":
        """The same table, in which an unknown model is taken for one of this provider's."""
        models = copy.copy(self)
        models._provider = provider
        return models


@cache
def bundled_models() -> Models:
    return Models()


def _read(path: Path) -> _File:
    try:
        table = msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), _File)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise UserError(f"Can't read the prices in {path}: {error}. Write them as in {_BUNDLED}.") from error
    if table.format > FORMAT:
        raise UserError(f"{path} has format {table.format}, which is newer than this ctxpager. Upgrade ctxpager.")
    return table
