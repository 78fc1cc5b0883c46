"""The policies that a replay compares, each with its own settings and a name that no other has."""

import dataclasses
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import msgspec

from pager.cli.choices import Choices
from pager.core.errors import UserError
from pager.home.config import Config, parse_value
from policies import Policy

_BEFORE_A_KEY = re.compile(r",(?=\s*[\w.-]+\s*=)")  # a value may hold commas too, as a list does
_NOT_OF_REPLAY = ("format", "holdout", "store.", "memory.")
_PLAIN_POLICY = "none"  # its config has nothing from a preset, and no parameters
_APART = "To give a setting to one policy only, write it like mask:keep=5."


@dataclass(frozen=True)
class Contender:
    """A policy, and the config under which it is played."""

    name: str
    config: Config
    given: Policy | None = None  # an object that is played in place of the config's policy

    @classmethod
    def of(cls, config: Config) -> Self:
        """The config's own policy, under its usual name."""
        return cls(config.name, config)

    def make_policy(self) -> Policy:
        return self.config.make_policy() if self.given is None else self.given

    def settings(self) -> dict[str, Any]:
        """All that is in force, by the keys of the config, in values that JSON can hold."""
        values = {key: value for key, value in self.config.values().items() if not key.startswith(_NOT_OF_REPLAY)}
        if self.given is not None:
            values["policy"] = type(self.given).__name__
            values |= {f"parameters.{name}": value for name, value in _parameters(self.given).items()}
        return msgspec.json.decode(msgspec.json.encode(values, enc_hook=repr), type=dict[str, Any])


def contenders(
    choices: Choices, home: Path | None, policies: Sequence[str | Policy], settings: Mapping[str, Any] | None = None
) -> list[Contender]:
    """One for each of `policies`, or else the config's. Each is an object, NAME, or NAME:KEY=VALUE,KEY=VALUE.

    A policy's own settings outrank `settings`, and those outrank the choices.
    """

    def config(*names: str) -> Config:
        chosen = replace(choices, policies=names)
        replace(chosen, settings=()).configs(home)  # so that the errors below are about the settings alone
        try:
            [made] = chosen.configs(home)
            for key, value in (settings or {}).items():
                made = made.setting(key, value)
        except UserError as error:
            if len(policies) > 1:
                raise UserError(f"For the policy {names[0]}: {error} {_APART}") from error
            raise
        return made

    found = []
    for policy in policies:
        if isinstance(policy, str):
            name, _, own = policy.partition(":")
            chosen = _with_own(config(name), policy, own)
            found.append(Contender(policy, chosen) if own else Contender.of(chosen))
        else:
            found.append(Contender(_name_of(policy), config(_PLAIN_POLICY), policy))
    return _told_apart(found) or [Contender.of(config())]


def _with_own(config: Config, policy: str, own: str) -> Config:
    for setting in _BEFORE_A_KEY.split(own) if own else ():
        key, equals, text = setting.partition("=")
        if not equals:
            raise UserError(f"In the policy {policy!r}, {setting!r} has no value. Write it like mask:keep=5.")
        config = config.setting(key.strip(), parse_value(text.strip()))
    return config


def _name_of(policy: Policy) -> str:
    """Its class, with the parameters that are not at their defaults."""
    if isinstance(policy, type):
        raise UserError(f"The policy {policy.__name__} is a class. Give an instance of it: {policy.__name__}().")
    kind = type(policy)
    if not callable(getattr(policy, "decide", None)):
        raise UserError(f"A {kind.__name__} is no policy. Give a policy's name, or an object with a `decide` method.")
    defaults = {field.name: field.default for field in _fields(policy)}
    plain = {name: value for name, value in _parameters(policy).items() if isinstance(value, int | float | str)}
    changed = [f"{name}={value}" for name, value in plain.items() if value != defaults[name]]
    return f"{kind.__name__}:{','.join(changed)}" if changed else kind.__name__


def _parameters(policy: object) -> dict[str, Any]:
    return {field.name: getattr(policy, field.name) for field in _fields(policy)}


def _fields(policy: object) -> list[dataclasses.Field[Any]]:
    if not dataclasses.is_dataclass(policy):
        return []
    return [field for field in dataclasses.fields(policy) if field.init]


def _told_apart(found: Sequence[Contender]) -> list[Contender]:
    seen, named = Counter[str](), []
    for each in found:
        seen[each.name] += 1
        named.append(each if seen[each.name] == 1 else replace(each, name=f"{each.name} #{seen[each.name]}"))
    return named
