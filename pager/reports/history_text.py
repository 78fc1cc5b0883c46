"""Turn records as text. None of it quotes a tool's output, so it can be given to a model as a prompt."""

import json
import re
from collections.abc import Iterator, Sequence

from pager.core.formatting import SHORT_ID
from pager.core.sizes import BYTES_PER_TOKEN
from pager.reports.history import ToolCall, TurnRecord

_LAST_CALLS = 5
_TURN_SHARE = 0.4  # of the room that is left, for the next turn back
_LEAST_TURN = 240  # bytes
NO_PROMPT = "(no prompt: the agent went on by itself)"


def markdown(record: TurnRecord) -> str:
    """What was said is fenced, so that a viewer shows its links, images and tags as text."""
    lines = [f"## Turn {record.id}, {minute(record)}", "", "Request:", "", _fenced(record.request or NO_PROMPT), ""]
    if record.calls:
        calls = [f"{call.handle} {call.tool} {_arguments(call)}: {call.outcome}" for call in record.calls]
        lines += ["Calls:", "", _fenced("\n".join(calls)), ""]
    if record.answer:
        lines += ["Answer:", "", _fenced(record.answer), ""]
    if record.matches:
        lines += ["Matches:", "", _fenced("\n\n".join(record.matches)), ""]
    return "\n".join(lines)


def minute(record: TurnRecord) -> str:
    return record.time[:16].replace("T", " ")


def brief(records: Sequence[TurnRecord], budget: int) -> str:
    """How it began, which files it changed, and then as many turns as fit. The later a turn, the more room it gets."""
    first, last, room = records[0], records[-1], (budget - 1) * BYTES_PER_TOKEN
    head = [
        clip(f"# Where {last.conversation[:SHORT_ID]} stood on {minute(last)}, in {last.project or '?'}", room // 3)
    ]
    if opening := next((record.request for record in records[:-1] if record.request), ""):
        head.append(clip(f"It began with: {opening}", room // 6))
    if changed := dict.fromkeys(_changed(records)):
        head.append(clip(f"Files changed, the latest first: {', '.join(changed)}", room // 8))
    room -= _size("\n\n".join(head)) + 1
    turns: list[str] = []
    for record in reversed(records):
        if turns and room < _LEAST_TURN:
            break
        share = room if record is first else min(max(int(room * _TURN_SHARE), 2 * _LEAST_TURN), room)
        turns.append(_turn(record, share - 2, is_last=not turns))
        room -= _size(turns[-1]) + 2
    return "\n\n".join([*head, *reversed(turns)])


def clip(text: str, size: int) -> str:
    """On one line, in at most `size` bytes."""
    data = " ".join(text.split()).encode(errors="replace")
    if len(data) <= size:
        return data.decode()
    return data[: size - 3].decode(errors="ignore") + "…" if size >= 3 else ""


def _turn(record: TurnRecord, room: int, *, is_last: bool) -> str:
    lines = [clip(f"Turn {record.id}. Asked: {record.request or NO_PROMPT}", room // 3)]
    if record.calls and (is_last or not record.answer):
        shown = reversed(record.calls[-_LAST_CALLS:])
        calls = [
            f"{call.handle}@{record.id[:SHORT_ID]} {call.tool} {clip(_arguments(call), 80)} ({call.outcome})"
            for call in shown
        ]
        lines.append(clip(f"Last calls, the latest first: {'; '.join(calls)}", room // 4))
    ending = f"Answered: {record.answer}" if record.answer else "It was not finished."
    return "\n".join([*lines, clip(ending, room - _size("\n".join(lines)) - 1)])


def _changed(records: Sequence[TurnRecord]) -> Iterator[str]:
    for record in reversed(records):
        paths = [call.changes for call in reversed(record.calls) if call.changes]
        yield from [path.removeprefix(f"{record.project}/") if record.project else path for path in paths]


def _arguments(call: ToolCall) -> str:
    return json.dumps(call.arguments, ensure_ascii=False)


def _size(text: str) -> int:
    return len(text.encode())


def _fenced(text: str) -> str:
    fence = "`" * max([3, *[len(run) + 1 for run in re.findall("`+", text)]])
    return f"{fence}text\n{text}\n{fence}"
