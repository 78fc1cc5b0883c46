"""A model that follows a script, but cannot quote what it cannot see.

Before an edit whose old text is not in the request, it looks for the file among what is paged out and recalls it.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from pager.core.plain import Json
from pager.doctor.standin.shape import blocks, inner_blocks

RECALL = "mcp__ctxpager__recall"
_LINE_NUMBER = re.compile(r"^ *\d+\t", re.MULTILINE)
_LEDGER_LINE = re.compile(r"\W*(?P<handle>\w+)\W+(?P<tool>Read|Edit|Write)\b")
_PLACEHOLDER = re.compile(r"\[Paged out.*?\b(?P<handle>[a-z2-7]{7})\W*\]$")


@dataclass(slots=True)
class Fault:
    """A recall, as the model saw it."""

    call: int
    file: str
    ledger: list[str]  # a line for each page that the request says is out
    line: str  # the one that led to the recall; empty for a search
    input: Json
    answer: str = ""
    served: bool = False  # the answer held the text that the edit needed


class ScriptedModel:
    def __init__(self) -> None:
        self.faults: list[Fault] = []
        self.blind_edits = 0  # made although no recall brought their text back
        self._call = 0
        self._reply: list[Json] = []
        self._asked: dict[str, Fault] = {}  # by tool-use id

    def cue(self, reply: list[Json]) -> None:
        self._call += 1
        self._reply = reply

    def __call__(self, request: Json) -> list[Json]:
        edits = [block["input"] for block in self._reply if block.get("name") == "Edit"]
        if not edits:
            return self._reply
        seen = [block for message in request["messages"] for block in blocks(message["content"])]
        for block in seen:
            if (fault := self._asked.get(block.get("tool_use_id", ""))) and not fault.answer:
                fault.answer = _text(block)
                fault.served = any(_contains(fault.answer, edit["old_string"]) for edit in edits)
        for edit in edits:
            if any(_contains(_text(block), edit["old_string"]) for block in reversed(seen)):
                continue
            tried = [fault.input for fault in self.faults if fault.call == self._call]
            if fault := next((way for way in self._ways_back(edit, seen) if way.input not in tried), None):
                use = f"toolu_recall{len(self.faults):04}"
                self._asked[use] = fault
                self.faults.append(fault)
                return [{"type": "tool_use", "id": use, "name": RECALL, "input": fault.input}]
            self.blind_edits += 1
        return self._reply

    def _ways_back(self, edit: Json, seen: list[Json]) -> Iterator[Fault]:
        """The file as it was read, then the changes to it from the newest back, and last a search."""
        file = PurePosixPath(edit["file_path"]).name
        ledger = list(self._lines(seen))
        lines = [line for line in reversed(ledger) if file in line]
        named = [found for line in lines if (found := _PLACEHOLDER.match(line) or _LEDGER_LINE.match(line))]
        for found in sorted(named, key=lambda found: found.groupdict().get("tool", "Read") != "Read"):
            yield Fault(self._call, file, ledger, found.string, {"page": found["handle"]})
        yield Fault(self._call, file, ledger, "", {"query": edit["old_string"].partition("\n")[0]})

    def _lines(self, seen: list[Json]) -> Iterator[str]:
        """Those of the ledgers, and the placeholder of each reading."""
        tool_calls = {block["id"]: block for block in seen if "id" in block and block["id"] not in self._asked}
        for block in seen:
            if not (tool_call := tool_calls.get(block.get("tool_use_id"))):
                continue
            if tool_call["name"] == RECALL:
                yield from _text(block).splitlines()
            elif tool_call["name"] == "Read" and _PLACEHOLDER.match(_text(block)):
                yield _text(block)


def _text(block: Json) -> str:
    """The text of a result, or that which an edit wrote."""
    if block["type"] == "tool_use":
        return str(block["input"].get("new_string", ""))
    return "\n".join(inner.get("text", "") for inner in inner_blocks(block))


def _contains(text: str, wanted: str) -> bool:
    """Whether `wanted` can be read off `text`, which may number its lines or quote it as JSON."""
    wanted = wanted.strip()
    if wanted.partition("\n")[0] not in text:
        return False
    return wanted in _LINE_NUMBER.sub("", text) or json.dumps(wanted)[1:-1] in text
