"""The flags that override the config file, for every command that runs a policy."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pager.core.errors import UserError

if TYPE_CHECKING:
    from pager.home.config import Config

_OPTIONS = [
    click.option(
        "--config",
        "file",
        type=click.Path(path_type=Path, readable=False),
        metavar="FILE",
        help="The settings to use.  [default: config.toml in the home]",
    ),
    click.option("--preset", metavar="NAME", help="exact, cautious, balanced or frugal.  [default: balanced]"),
    click.option("--policy", "policies", multiple=True, metavar="NAME", help="A policy, or a preset of the default."),
    click.option(
        "--max-context", type=click.IntRange(0), metavar="TOKENS", help="A ceiling on the context, whatever it costs."
    ),
    click.option("--pin-path", "paths", multiple=True, metavar="PATTERN", help="Keep these files in the context."),
    click.option("--pin-tool", "tools", multiple=True, metavar="PATTERN", help="Keep these tools' results there."),
    click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Override any key of the config."),
]


@dataclass(frozen=True)
class Choices:
    file: Path | None = None
    preset: str | None = None
    policies: tuple[str, ...] = ()
    max_context: int | None = None
    paths: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()

    def path(self, home: Path | None) -> Path:
        from pager.home.config import FILE_NAME
        from pager.home.folder import default_home, expanded

        return expanded(self.file or (home or default_home()) / FILE_NAME)

    def configs(self, home: Path | None = None) -> "list[Config]":
        """One for each --policy, and at least one."""
        from pager.home.config import read_config

        config = read_config(self.path(home), required=bool(self.file))
        if self.preset is not None:
            config = config.setting("preset", self.preset)
        return [self._overridden(chosen) for chosen in [config.choosing(name) for name in self.policies] or [config]]

    def for_proxy(self, home: Path) -> "Config":
        from pager.home.settings import check_for_proxy

        config, *others = self.configs(home)
        if others:
            raise UserError("A proxy runs one policy. Give --policy once, or compare several with `ctxpager replay`.")
        check_for_proxy(config, home)
        return config

    def store_url(self, home: Path, flag: str | None = None) -> str:
        """With its password, which the config leaves out."""
        from pager.home.store_url import store_url

        settings = [str(value) for name, value in self._overrides() if name in ("url", "store.url")]
        return store_url(settings[-1] if flag is None and settings else flag, self.path(home))

    def sources(self, home: Path | None) -> dict[str, tuple[Any, str]]:
        """Each setting in force, and what set it."""
        from pager.core.text_files import read_toml

        config, path = self.configs(home)[-1], self.path(home)
        chosen = {"preset": self.preset, "policy": self.policies[-1] if self.policies else None}
        flags = {key: value for key, value in chosen.items() if value is not None}
        flags |= {config.key(name): value for name, value in self._overrides()}
        return config.sources(read_toml(path, "config") if path.is_file() else {}, flags)

    def _overridden(self, config: "Config") -> "Config":
        for name, value in self._overrides():
            config = config.setting(name, value)
        return config

    def _overrides(self) -> Iterator[tuple[str, Any]]:
        from pager.home.config import parse_value

        flags = {"max_context": self.max_context, "pins.paths": self.paths or None, "pins.tools": self.tools or None}
        yield from ((key, value) for key, value in flags.items() if value is not None)
        for setting in self.settings:
            key, equals, text = setting.partition("=")
            if not equals:
                raise UserError(f"--set {setting} has no value. Write it as KEY=VALUE.")
            yield key.strip(), parse_value(text)


def choice_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command an argument `choices`."""

    @functools.wraps(command)
    def with_choices(**arguments: Any) -> None:
        choices = Choices(**{field.name: arguments.pop(field.name) for field in fields(Choices)})
        command(choices=choices, **arguments)

    return functools.reduce(lambda decorated, option: option(decorated), reversed(_OPTIONS), with_choices)
