"""Parts of a Messages request as plain JSON, for traces and the stand-in, which need no dialect."""

from dataclasses import dataclass
from typing import Any

type Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Preamble:
    """What a request holds before its messages."""

    system: list[Json]
    tools: list[Json]
