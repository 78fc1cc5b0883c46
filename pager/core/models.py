"""Prices and rules by model. They are dated data (data/models.toml), which a user's file can add to or override."""

import copy
from datetime import date
from functools import cache
from pathlib import Path

import msgspec
from msgspec.structs import astuple, replace

from pager.core.cache import Caching, Usage
from pager.core.errors import UserError
from pager.core.model_names import FAST, is_regional, plain_name
from pager.core.text_files import read_toml

FORMAT = 1
_BUNDLED = Path(__file__).parents[1] / "data" / "models.toml"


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

    def times(self, factor: float) -> "Prices":
        return Prices(*[price * factor for price in astuple(self)])


class Model(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    prices: Prices
    names: tuple[str, ...] = ()
    long_prompt: int = 0
    long_prices: Prices | None = None  # for a prompt of more than `long_prompt` tokens
    fast_factor: float = 0  # fast mode multiplies every price by this; 0 if that is not known
    regional_factor: float = 1.1  # and a cloud's regional endpoint by this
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

    def sped_up(self) -> "Model":
        """The same in fast mode. If its prices for that are not known, it keeps the standard ones."""
        return self.dearer_by(self.fast_factor or 1)

    def dearer_by(self, factor: float) -> "Model":
        long_prices = self.long_prices.times(factor) if self.long_prices else None
        return replace(self, prices=self.prices.times(factor), long_prices=long_prices)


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
        self.aliases: dict[str, str] = {}  # names that tell nothing, and the known names that they stand for
        self._by_name = {name: model for model in bundled.models + own.models for name in model.names}
        # A price for one gateway's spelling of a model doesn't hold for the others, so the first spelling wins.
        self._by_plain_name = {plain_name(name): model for name, model in reversed(self._by_name.items())}
        self._fast = {name + FAST: model.sped_up() for name, model in self._by_plain_name.items()}
        self._regional = {
            name: model.dearer_by(model.regional_factor) for name, model in (self._fast | self._by_plain_name).items()
        }

    @property
    def names(self) -> list[str]:
        return list(self._by_name)

    def __getitem__(self, name: str) -> Model:
        plain = plain_name(name)
        if known := self._by_name.get(name):
            return known
        if known := self._by_plain_name.get(plain) or self._fast.get(plain):
            return self._regional[plain] if is_regional(name) else known
        if known := self._by_name.get(self.aliases.get(name, "")):
            return known
        return self._assumed if "claude" in plain else self._assumed_of.get(self._provider, self._assumed)

    def lacks_fast_prices(self, name: str) -> bool:
        """Whether this is a known model in fast mode, which gets its standard prices for want of others."""
        plain = plain_name(name)
        return plain in self._fast and plain not in self._by_plain_name and not self._fast[plain].fast_factor

    def assuming(self, provider: str) -> "Models":
        """The same table, in which an unknown model is taken for one of this provider's."""
        models = copy.copy(self)
        models._provider = provider
        return models

    def with_aliases(self, aliases: dict[str, str]) -> "Models":
        """The same table, with these aliases. Its copies share them, and so see any that is added."""
        models = copy.copy(self)
        models.aliases = aliases
        return models


@cache
def bundled_models() -> Models:
    return Models()


def _read(path: Path) -> _File:
    try:
        table = msgspec.convert(read_toml(path, "price list"), _File)
    except OSError as error:
        raise UserError(f"Can't read the prices in {path}: {error.strerror}. Check that path.") from error
    except msgspec.ValidationError as error:
        raise UserError(f"Can't read the prices in {path}: {error}. Write them as in {_BUNDLED}.") from error
    if table.format > FORMAT:
        raise UserError(f"{path} has format {table.format}, which is newer than this ctxpager. Upgrade ctxpager.")
    return table
