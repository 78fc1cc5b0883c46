"""Which replies in the rollout of a Codex fork or subagent are copies of its parent's, and so were never billed to it.

Recent releases say at which line the fork's own history starts. Otherwise copies show by being written at once, with
the time of the fork or an earlier one, where a real reply takes time; or by lacking the usage that the fork's own have.
"""

from pager.core.plain import Json
from traces.records import dig
from traces.steps import Step

_AT_ONCE = 0.2  # seconds


class Fork:
    """Is shown every line of a rollout and the start of every reply, and then marks the copies."""

    def __init__(self) -> None:
        self._has_parent = False
        self._own_start: int | None = None  # the ordinal of its first own line
        self._session = ""
        self._latest = 0.0  # the time of the lines so far
        self._ordinal: int | None = None
        self._is_instant = False  # the newest line took no time
        self._instant: set[Step] = set()

    def see_line(self, line: Json, time: float | None) -> None:
        self._ordinal = _number(line.get("ordinal"))
        self._is_instant = time is not None and time < self._latest + _AT_ONCE
        self._latest = max(self._latest, time or 0)
        if line.get("type") == "session_meta" and isinstance(meta := line.get("payload"), dict):
            self._see_meta(meta)

    def see_reply(self, step: Step) -> None:
        """Note a reply that begins in the newest line."""
        if self._own_start is not None and self._ordinal is not None:
            step.inherited = self._ordinal < self._own_start
            self._has_parent = False  # there is nothing left to infer
        elif self._is_instant:
            self._instant.add(step)

    def mark_copies(self, steps: list[Step]) -> None:
        if not self._has_parent:
            return
        first_counted = next((number for number, step in enumerate(steps) if step.usage), 0)
        end = first_counted
        while end < len(steps) and steps[end] in self._instant:
            end += 1
        if end == len(steps) and steps and steps[-1].usage:
            end -= 1  # a quick model may have written the last turn. If not, the parent's file will show the repeat
        while 0 < end < len(steps) and not _opens_turn(steps[end]):
            end -= 1  # a fork's own work opens with a prompt
        for step in steps[:end]:
            step.inherited = True

    def _see_meta(self, meta: Json) -> None:
        session = str(meta.get("id") or "")
        if self._session:
            self._has_parent |= session != self._session
            return
        spawner = dig(meta, "source", "subagent", "thread_spawn", "parent_thread_id")
        self._session, self._own_start = session, _number(meta.get("subagent_history_start_ordinal"))
        self._has_parent = bool(meta.get("forked_from_id") or meta.get("parent_thread_id") or spawner)


def _opens_turn(step: Step) -> bool:
    return any(block["type"] != "tool_result" for message in step.before for block in message["content"])


def _number(value: object) -> int | None:
    return value if isinstance(value, int) else None
