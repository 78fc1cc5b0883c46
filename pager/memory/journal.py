"""Adding what is new in a history to its conversation's turn records."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from pager.engine.memory import stored
from pager.engine.pages import handle_of
from pager.engine.records import Conversation
from pager.history import Link
from pager.memory import files
from pager.memory.reading import journals, numbered
from pager.memory.records import FORMAT, Journal, Part, Turn
from pager.memory.turns import Draft, Step, drafts, words
from pager.store.tables import Tables, prefix

_TICK = 1e-6  # seconds: keeps parts in order that were first seen together


@dataclass
class Sighting:
    """A history, as a proxy or a transcript shows it."""

    conversation: Conversation
    dialect: str
    history: Sequence[Link]
    times: dict[int, float]  # of the calls that were seen, by number
    live: bool = True
    faults: dict[str, float] = field(default_factory=dict)  # when each of these files had to be brought back


def record(tables: Tables, sighting: Sighting) -> int:
    """Returns the number of turns that are new or longer."""
    about, start = sighting.conversation, prefix(sighting.conversation.id)
    journal = tables.get("journals", start, Journal) or Journal(
        FORMAT, sighting.dialect, about.project, about.session, about.agent
    )
    if journal.format > FORMAT:
        return 0
    elsewhere = cache(lambda: _recorded_elsewhere(tables, about))
    numbers = {mark: number for number, mark in enumerate(journal.marks, 1)}
    first_seen, grown = min(sighting.times), 0
    for draft in drafts(sighting.history):
        number = numbers.get(draft.mark)
        witnessed = sighting.live and draft.steps[0].call >= first_seen
        if number:
            is_recent = sighting.live and draft.steps[-1].call >= first_seen
            if not is_recent and _size(draft) <= journal.sizes[number - 1]:
                continue
        elif not witnessed and _is_copy(draft, journal, elsewhere):
            continue
        else:
            number = numbers[draft.mark] = len(journal.marks) + 1
            journal.marks.append(draft.mark)
            journal.sizes.append(0)
        grown += _extend(tables, sighting, journal, number, draft)
    if journal.marks or sighting.live:
        tables.put("journals", start, journal)
    files.note_faults(tables, about, sighting.faults)
    return grown


def _size(draft: Draft) -> int:
    return sum([1 for step in draft.steps if step.use or words(step.message.blocks)])


def _is_copy(draft: Draft, journal: Journal, elsewhere: Callable[[], Mapping[bytes, int]]) -> bool:
    """A resumed session repeats the turns of the one that it goes on from."""
    size = sum([step.message.role == "assistant" for step in draft.steps]) + 1
    if journal.copied.get(draft.mark, 0) < size <= elsewhere().get(draft.mark, 0):
        journal.copied[draft.mark] = size
    return size <= journal.copied.get(draft.mark, 0)


def _recorded_elsewhere(tables: Tables, about: Conversation) -> dict[bytes, int]:
    others = [other for name, other in journals(tables).items() if other.project == about.project and name != about.id]
    sizes = [(size, mark) for other in others for mark, size in zip(other.marks, other.sizes, strict=True)]
    return {mark: size for size, mark in sorted(sizes)}


def _extend(tables: Tables, sighting: Sighting, journal: Journal, number: int, draft: Draft) -> bool:
    about, key = sighting.conversation, numbered(sighting.conversation.id, number)
    parts = (tables.get("turns", key, Turn) or Turn([])).parts
    known, before = {part.handle for part in parts}, len(parts)
    unseen = min(sighting.times.values())
    for step in draft.steps:
        if not (handle := _handle(step, draft)) or handle in known:
            continue
        known.add(handle)
        time = sighting.times.get(step.call, unseen) + step.call * _TICK
        journal.used = max(journal.used, time)
        for message in filter(None, (step.message, step.results)):
            if not tables.has("messages", prefix(about.id) + message.digest):
                tables.put("messages", prefix(about.id) + message.digest, stored(message))
        if step.use and step.results:
            parts.append(Part("page", handle, time, step.message.digest, step.results.digest, step.use.call_id))
            result = next(result for result in step.results.results if result.call_id == step.use.call_id)
            files.note_page(tables, about, number, parts[-1], step.use, result)
        else:
            parts.append(
                Part("request" if step.message.role == "user" else "answer", handle, time, step.message.digest)
            )
    if len(parts) > before:
        tables.put("turns", key, Turn(parts))
        journal.sizes[number - 1] = len(parts)
    return len(parts) > before


def _handle(step: Step, draft: Draft) -> str:
    """A page has the one that its ledger line shows."""
    if step.use:
        return handle_of(step.use.call_id, *[str(step.repeat)] * bool(step.repeat))
    text = words(step.message.blocks)
    return text and handle_of(draft.mark.hex(), step.message.role, text)
