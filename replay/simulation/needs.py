"""What a recorded reply needs: text that it repeats from earlier in the history. There are three readings.

- lenient: the lines that an edit replaces. The edit can't be made without them.
- default: those, and the project's own names in its tool calls. `pager.core.own_names` tells which those are.
- strict: those, and such names in what it says. Nor does a name in a ledger line count as present.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

from pager.core.history import Block, Kind
from pager.core.own_names import shows_as_own, uses_as_name
from replay.simulation.scene import Scene

type Reading = Literal["lenient", "default", "strict"]

_LINE_NUMBER = re.compile(r"\n *\d+[\t→]")
_SHORTEST_LINE = 16
_REPLACED = ("old_string", "old_str", "oldString")
_PATCH = "apply_patch"
_SIGN = re.compile(r"^[-+]", re.MULTILINE)
_PATCHED = re.compile(r"^[- ](.*)", re.MULTILINE)  # the lines that a patch removes, or must find


def find_needs(scenes: Sequence[Scene], reading: Reading) -> int:
    """Sets each scene's needs. Returns how many replies needed something that only a compacted history had."""
    uses = [set[str]().union(*[_used(block, reading) for block in scene.reply.blocks]) for scene in scenes]
    replaced = {line for scene in scenes for block in scene.reply.tool_calls for line in _replaced(block)}
    holders, compacted, lost = _Holders(set[str]().union(*uses), replaced), set[str](), 0
    for scene, used in zip(scenes, uses, strict=True):
        if scene.compacted:
            compacted.update(holders.newest)
        holders.rewind(scene.keep)
        for message in scene.added:
            holders.add(message.blocks)
        needed = used & holders.own
        scene.needs = {text: holders.newest[text] for text in sorted(needed) if text in holders.newest}
        lost += 1 if scene.billed and not compacted.isdisjoint(needed - scene.needs.keys()) else 0
        holders.add(scene.reply.blocks)
    return lost


class _Holders:
    """Where in a history each of the `wanted` texts is."""

    def __init__(self, wanted: set[str], replaced: set[str]) -> None:
        self._wanted = wanted
        self.own = set(replaced)  # the lines that edits replace, and the names so far shown to be the project's
        self._undo: list[dict[str, str | None]] = []  # for each message, the holders that it displaced
        self.newest: dict[str, str] = {}  # the id of a tool call; empty for text outside calls and results

    def add(self, blocks: Iterable[Block]) -> None:
        seen: dict[str, str] = {}
        for block in blocks:
            if block.text:
                found = self._wanted.intersection(lines_of(block)) | (self._wanted & block.names)
                seen.update(dict.fromkeys(found, block.call_id))
                self.own.update([name for name in found - self.own if shows_as_own(block.text, name)])
        self._undo.append({text: self.newest.get(text) for text in seen})
        self.newest |= seen

    def rewind(self, messages: int) -> None:
        while len(self._undo) > messages:
            for text, holder in self._undo.pop().items():
                if holder is None:
                    del self.newest[text]
                else:
                    self.newest[text] = holder


def _used(block: Block, reading: Reading) -> list[str]:
    if block.kind is not Kind.TOOL_CALL:
        return _names(block) if block.kind is Kind.TEXT and reading == "strict" else []
    return _replaced(block) if reading == "lenient" else _replaced(block) + _names(block)


def _names(block: Block) -> list[str]:
    return [name for name in block.names if uses_as_name(block, name)]


def _replaced(tool_call: Block) -> list[str]:
    texts = [str(tool_call.arguments[name]) for name in _REPLACED if name in tool_call.arguments]
    texts += _PATCHED.findall(tool_call.text) if tool_call.tool == _PATCH else []
    return [line for text in texts for line in _lines(text) if len(line) >= _SHORTEST_LINE]


def lines_of(block: Block) -> Iterable[str]:
    return _lines(_SIGN.sub("", block.text) if block.tool == _PATCH else block.text)


def _lines(text: str) -> Iterable[str]:
    return map(str.strip, _LINE_NUMBER.sub("\n", "\n" + text).split("\n"))
