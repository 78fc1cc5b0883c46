"""What a project's conversations have seen of its files, and what can be learnt from that."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from pager.core import traits
from pager.core.cache import DAY
from pager.core.history import Block, digest
from pager.engine.pages.entry import Entry, is_whole
from pager.engine.state.records import Conversation
from pager.store.turns import FileNote, Part, TurnTables, file_key

HALF_LIFE = 14 * DAY
_LEAST = 1.25  # more than one conversation could give
_MOST = 4.0


class Lesson(NamedTuple):
    file: bytes
    weight: float  # the conversations in which it faulted, each counting for less as it ages
    conversations: int


def note_page(tables: TurnTables, about: Conversation, turn: int, part: Part, tool_call: Block, result: Block) -> None:
    tool = traits.tool(tool_call.tool)
    path = tool.target_in(tool_call.arguments)
    if not (about.project and path) or result.error or tool.action not in ("read", "edit", "write"):
        return
    note = tables.file_notes(about.project, file_key(path), about.id).get(about.id) or FileNote()
    if tool.action != "read":
        note.changed = max(note.changed, part.time)
    elif is_whole(tool_call, result):
        if note.content not in (b"", _content(result)):
            note.changed = max(note.changed, part.time - 1e-3)
        note.turn, note.handle, note.read, note.content = turn, part.handle, part.time, _content(result)
    if not note.handle:
        note.turn, note.handle = turn, part.handle
    tables.set_file_note(about.project, file_key(path), about.id, note)


def note_faults(tables: TurnTables, about: Conversation, faults: Mapping[str, float]) -> None:
    if about.project:
        for path, time in faults.items():
            tables.set_fault(about.project, file_key(path), about.id, time)


def changed_since(tables: TurnTables, project: str, page: Entry, time: float) -> float:
    """When its file was last edited, or read with other contents. 0 if that was not after `time`."""
    if not page.file:
        return 0.0
    seen = tables.file_notes(project, file_key(page.file)).values()
    times = [note.changed for note in seen]
    if page.whole and page.action == "read":
        content = _content(page.result)
        times += [note.read for note in seen if note.content != content]
    return max([other for other in times if other > time], default=0.0)


def lessons(tables: TurnTables, project: str, now: float) -> list[Lesson]:
    """The files that fault again and again, and change in at most half as many conversations. The strongest first."""

    def weigh(times: list[float]) -> float:
        return sum([math.pow(0.5, max(now - time, 0) / HALF_LIFE) for time in times])

    faults: defaultdict[bytes, list[float]] = defaultdict(list)
    for file, time in tables.faults(project):
        faults[file].append(time)
    found = []
    for file, times in faults.items():
        if (weight := weigh(times)) >= _LEAST and weigh(_changes(tables.file_notes(project, file))) <= weight / 2:
            found.append(Lesson(file, min(weight, _MOST), len(times)))
    return sorted(found, key=lambda lesson: (-lesson.weight, -lesson.conversations))


def _changes(seen: Mapping[str, FileNote]) -> list[float]:
    """A time for each conversation that changed the file, or found it changed by something else."""
    times, last = [note.changed for note in seen.values() if note.changed], None
    for note in sorted(seen.values(), key=lambda note: max(note.read, note.changed)):
        if last and not note.changed and last.read > last.changed and last.content != note.content and note.content:
            times.append(note.read)
        last = note if note.content or note.changed else last
    return times


def _content(result: Block) -> bytes:
    return digest(traits.ASIDE.sub("", result.text).strip())[:8]
