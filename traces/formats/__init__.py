"""The formats that can be read. To add one, write a module with the three names of `Format`, and list it here."""

from collections import Counter
from collections.abc import Iterable
from typing import Protocol

from pager.core.plain import Json
from traces.formats import archive, capture, claude_code, codex, messages, openhands, swe_agent
from traces.trace import Trace


class Format(Protocol):
    NAME: str

    def recognises(self, record: Json) -> bool:
        """Whether this record shows that its file is in this format."""

    def read(self, name: str, records: Iterable[bytes], warnings: Counter[str]) -> list[Trace]:
        """The traces of a file. `warnings` is for what belongs to none of them in particular."""


FORMATS: list[Format] = [archive, capture, claude_code, codex, swe_agent, openhands, messages]
