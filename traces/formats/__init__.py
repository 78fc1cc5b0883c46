"""The formats that can be read. To add one, write a module with the three names of `Format`, and list it here."""

from collections import Counter
from collections.abc import Iterable
from typing import Protocol

from pager.core.plain import Json
from traces.formats import (
    archive,
    atif,
    capture,
    claude_code,
    codex,
    copilot_cli,
    flows,
    gemini_cli,
    mini_swe_agent,
    opencode,
    openhands,
    pi,
    request_log,
    swe_agent,
)
from traces.trace import Trace


class Format(Protocol):
    NAME: str

    def recognises(self, record: Json) -> bool:
        """Whether this record shows that its file is in this format."""

    def read(self, name: str, records: Iterable[bytes], warnings: Counter[str]) -> list[Trace]:
        """The traces of a file. `warnings` is for what belongs to none of them in particular."""


# A request log comes last, since other formats have `messages` too.
FORMATS: list[Format] = [
    archive,
    capture,
    claude_code,
    codex,
    opencode,
    pi,
    copilot_cli,
    gemini_cli,
    mini_swe_agent,
    swe_agent,
    openhands,
    atif,
    flows,
    request_log,
]
