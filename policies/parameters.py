"""A policy's parameters are the fields of its dataclass. The config checks them by their types."""

import dataclasses
from typing import Annotated, NamedTuple, get_args, get_type_hints

from msgspec import Meta

Count = Annotated[int, Meta(ge=0)]
Amount = Annotated[float, Meta(ge=0, le=1e9)]


class Search(NamedTuple):
    """In a parameter's `Annotated` type: the range in which `ctxpager tune` searches it."""

    low: float
    high: float


def search_ranges(policy: object) -> dict[str, Search]:
    if not dataclasses.is_dataclass(policy):
        return {}
    hints = get_type_hints(type(policy), include_extras=True)
    return {name: note for name, hint in hints.items() for note in get_args(hint) if isinstance(note, Search)}
