"""The user's choices: one TOML file, with flags on top. data/config.toml is the commented template."""

import contextlib
import dataclasses
import re
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
from msgspec.structs import asdict, replace

from pager.core.errors import UserError, unknown
from pager.core.text_files import read_toml
from pager.engine.pages.pins import Pins
from pager.engine.planning.options import Options, Paging
from pager.home.plugins import policy_class
from pager.home.store_url import without_password
from policies import Policy
from policies.parameters import Count

FORMAT = 1
FILE_NAME = "config.toml"
PRESETS = ("exact", "cautious", "balanced", "frugal")
DEFAULT_POLICY = "priced"
_DATA = Path(__file__).parents[1] / "data"
TEMPLATE = _DATA / "config.toml"
_WHERE = re.compile(r"^(.*) - at `\$\.?(.*)`$")


class StoreLimits(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Where the store is, and what it keeps. 0 is no limit."""

    keep_days: Count = 90
    max_megabytes: Count = 1000
    archive: str = ""  # a folder
    url: str = ""  # without its password, since a config is shown and captured. See store_url.py


class MemoryChoices(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    project_recall: bool = False


class Config(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: int = FORMAT
    preset: str = "balanced"
    policy: str = DEFAULT_POLICY
    max_context: Count = 0
    holdout: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.0
    pins: Pins = Pins()
    store: StoreLimits = StoreLimits()
    memory: MemoryChoices = MemoryChoices()
    paging: dict[str, Any] = {}  # these two hold only what differs from the preset
    parameters: dict[str, Any] = {}

    @classmethod
    def of(cls, table: Mapping[str, Any]) -> Self:
        """From the tables of a file. Raises `UserError` unless all of it is valid."""
        if isinstance(table.get("format"), int) and table["format"] > FORMAT:
            raise UserError(f"Its format, {table['format']}, is newer than this ctxpager. Upgrade ctxpager.")
        config = _convert(table, cls)
        config = replace(config, store=replace(config.store, url=without_password(config.store.url)))
        if config.preset not in PRESETS:
            raise unknown("preset", config.preset, PRESETS)
        if config.policy in PRESETS:
            config = replace(config, preset=config.policy, policy=DEFAULT_POLICY)
        config.make_policy()
        if config.policy != DEFAULT_POLICY and _presets()[config.preset]["paging"].get("markers_only"):
            raise UserError(f"The preset {config.preset!r} lets nothing leave, so it takes no `policy`. Remove either.")
        if config.options().markers_only and config.max_context:
            raise UserError("`max_context` can't be kept while nothing may leave. Remove it, or choose another preset.")
        return config

    @property
    def name(self) -> str:
        return self.preset if self.policy == DEFAULT_POLICY else self.policy

    def make_policy(self) -> Policy:
        kind, parameters = policy_class(self.policy, PRESETS), self._preset("parameters") | self.parameters
        if dataclasses.is_dataclass(kind):
            return _convert(parameters, kind, "parameters.")
        try:
            return kind(**parameters)
        except Exception as error:
            raise UserError(f"The policy {self.policy!r} can't be made: {error}. Check its parameters.") from error

    def options(self) -> Options:
        paging = _convert(self._preset("paging") | self.paging, Paging, "paging.")
        return Options(**asdict(paging), max_context=self.max_context, pins=self.pins, holdout=self.holdout)

    def choosing(self, name: str) -> Self:
        """With another policy or preset. Parameters are kept only for the policy that they were given for."""
        same = (DEFAULT_POLICY if name in PRESETS else name) == self.policy
        table = self._table() | {"policy": name}
        if name != DEFAULT_POLICY and self._preset("paging").get("markers_only"):
            del table["preset"]
        return self.of(table if same else table | {"parameters": {}})

    def key(self, name: str) -> str:
        """In full. A name needs its table's in front only where it is ambiguous."""
        keys = self._keys()
        paths = {path.rpartition(".")[2]: path for path in reversed(keys)} | {path: path for path in keys}
        path = paths.get(name.replace("-", "_"))
        if not path:
            raise unknown("setting", name, [key for key in paths if "." not in key])
        return path

    def setting(self, name: str, value: object) -> Self:
        """With one key changed."""
        if (path := self.key(name)) == "policy":
            return self.choosing(str(value))
        table = self._table()
        section, _, key = path.rpartition(".")
        (table[section] if section else table)[key] = value
        return self.of(table)

    def values(self) -> dict[str, Any]:
        """What is in force, by key, the preset's values included."""
        policy, options = self.make_policy(), self.options()
        table = self._table() | {
            "paging": {name: getattr(options, name) for name in Paging.__struct_fields__},
            "parameters": dataclasses.asdict(policy) if dataclasses.is_dataclass(policy) else self.parameters,
        }
        return _flat(table)

    def sources(self, file: Mapping[str, Any], flags: Mapping[str, Any]) -> dict[str, tuple[Any, str]]:
        """Each value, and what set it. `file` holds the tables that were read, and `flags` is by full key."""
        sources = {f"{table}.{key}": "preset" for table in ("paging", "parameters") for key in self._preset(table)}
        for source, given in (("file", _flat(file)), ("flag", flags)):
            for key, value in given.items():
                table, _, name = key.partition(".")
                if table != "parameters" or name in self.parameters:
                    sources[key] = source
                if key == "policy" and value in PRESETS:
                    sources["preset"] = source
        return {key: (value, sources.get(key, "default")) for key, value in self.values().items() if key != "format"}

    def _keys(self) -> list[str]:
        return [key for key in self.values() if key != "format"]

    def _table(self) -> dict[str, Any]:
        table: dict[str, Any] = msgspec.to_builtins(self)
        return table

    def _preset(self, section: str) -> dict[str, Any]:
        """Another policy gets nothing from a preset, so that a study measures that policy alone."""
        return dict(_presets()[self.preset][section]) if self.policy == DEFAULT_POLICY else {}


def read_config(path: Path, *, required: bool = True) -> Config:
    try:
        table = read_toml(path, "config")
    except OSError as error:
        if not required and isinstance(error, FileNotFoundError | NotADirectoryError):
            return Config()
        raise UserError(f"Can't read the config {path}: {error.strerror}. Name another with --config.") from error
    try:
        return Config.of(table)
    except UserError as error:
        raise UserError(f"In {path}: {error}") from error


def parse_value(text: str) -> Any:
    """A value from the command line: TOML where it is that, and else a string."""
    with contextlib.suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(f"value = {text}")["value"]
    return text


def _flat(table: Mapping[str, Any]) -> dict[str, Any]:
    flat = {key: value for key, value in table.items() if not isinstance(value, dict)}
    return flat | {f"{name}.{key}": table[name][key] for name in table if name not in flat for key in table[name]}


@cache
def _presets() -> dict[str, Any]:
    return tomllib.loads((_DATA / "presets.toml").read_text("utf-8"))


def _convert[T](table: Mapping[str, Any], kind: type[T], prefix: str = "") -> T:
    _check_keys(table, msgspec.inspect.type_info(kind), prefix)
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        found = _WHERE.match(str(error))
        problem, key = found.groups() if found else (str(error), "")
        may_be_quoted = key in table and "://" not in str(table[key])  # a URL may have a password
        given = f" can't be {table[key]!r}" if may_be_quoted else " is wrong"
        raise UserError(f"`{prefix}{key}`{given}. {problem}.") from error


def _check_keys(table: Mapping[str, Any], kind: msgspec.inspect.Type, prefix: str) -> None:
    fields: Iterable[msgspec.inspect.Field] = getattr(kind, "fields", ())
    kinds = {field.name: field.type for field in fields}
    for key, value in table.items():
        if key not in kinds:
            misplaced = [path for path in Config().values() if path.endswith(f".{key}") and not prefix]
            raise unknown("key", prefix + key, misplaced or [prefix + name for name in kinds], sure=bool(misplaced))
        if isinstance(words := kinds[key], msgspec.inspect.LiteralType) and value not in words.values:
            raise unknown(f"`{prefix}{key}`", value, map(str, words.values))
        if isinstance(value, dict) and hasattr(kinds[key], "fields"):
            _check_keys(value, kinds[key], f"{prefix}{key}.")
