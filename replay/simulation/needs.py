"""What a recorded reply needs: text that it repeats from earlier in the history. There are three readings.

- lenient: the lines that an edit replaces. The edit can't be made without them.
- default: those, and the code-like names in its tool calls.
- strict: those, and the code-like names in what it says. Nor does a name in a ledger line count as present.
"""

import re
from collections.abc import Iterable
from typing import Literal

from pager.history import Block, Kind
from replay.simulation.scene import Scene

type Reading = Literal["lenient", "default", "strict"]

_LINE_NUMBER = re.compile(r"^ *\d+[\t→]", re.MULTILINE)
_SHORTEST_LINE = 16
_REPLACED = ("old_string", "old_str")


class Needs:
    """Is shown the scenes of one trace, in order."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._holders: dict[str, str] = {}  # empty for text outside tool calls and results
        self._compacted: set[str] = set()
        self._undo: list[dict[str, str | None]] = []  # for each message, the holders that it displaced
        self.lost = 0

    def of(self, scene: Scene) -> dict[str, str]:
        if scene.compacted:
            self._compacted.update(self._holders)
        self._rewind(scene.keep)
        for message in scene.added:
            self._hold(message.blocks)
        used = set[str]().union(*map(self._used, scene.reply.blocks))
        needs = {text: self._holders[text] for text in sorted(used) if text in self._holders}
        self.lost += scene.billed and not self._compacted.isdisjoint(used - needs.keys())
        self._hold(scene.reply.blocks)
        return needs

    def _used(self, block: Block) -> Iterable[str]:
        if block.kind is not Kind.CALL:
            return block.names if block.kind is Kind.TEXT and self._reading == "strict" else ()
        replaced = _lines("\n".join([str(block.arguments.get(name, "")) for name in _REPLACED]))
        return replaced if self._reading == "lenient" else block.names.union(replaced)

    def _hold(self, blocks: Iterable[Block]) -> None:
        held: dict[str, str] = {}
        for block in blocks:
            if block.text:
                held.update(dict.fromkeys(block.names, block.call_id))
                held.update(dict.fromkeys(_lines(block.text), block.call_id))
        self._undo.append(dict(zip(held, map(self._holders.get, held), strict=True)))
        self._holders |= held

    def _rewind(self, messages: int) -> None:
        if not messages:
            self._holders, self._undo = {}, []
        while len(self._undo) > messages:
            for text, holder in self._undo.pop().items():
                if holder is None:
                    del self._holders[text]
                else:
                    self._holders[text] = holder


def _lines(text: str) -> list[str]:
    return [line for line in map(str.strip, _LINE_NUMBER.sub("", text).split("\n")) if len(line) >= _SHORTEST_LINE]
