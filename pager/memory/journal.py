"""Adding what is new in a history to its conversation's turn records."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from pager.core.history import Link
from pager.engine.pages.entry import handle_of
from pager.engine.state.records import Conversation, stored
from pager.memory import files
from pager.memory.reading import journals, numbered
from pager.memory.turns import Draft, Step, drafts, words
from pager.store.tables import Tables, prefix
from pager.store.turns import FORMAT, Journal, Part, Turn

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
    for whole in drafts(sighting.history):
        number, draft = numbers.get(whole.mark), _after(whole, journal.copied.get(whole.mark, 0))
        if not number and not (sighting.live and (not draft or whole.steps[0].call >= first_seen)):
            # We did not see it begin. A resumed session repeats the turns of the one that it goes on from.
            if copied := _count_steps(tables, elsewhere().get(whole.mark, ())):
                journal.copied[whole.mark] = copied
            else:
                journal.copied.pop(whole.mark, None)
            draft = _after(whole, copied)
        if not draft:
            continue
        is_recent = sighting.live and draft.steps[-1].call >= first_seen
        if not number:
            number = numbers[draft.mark] = len(journal.marks) + 1
            journal.marks.append(draft.mark)
            journal.sizes.append(0)
        elif not is_recent and _size(draft) <= journal.sizes[number - 1]:
            continue
        grown += _extend(tables, sighting, journal, number, draft)
    if journal.marks or sighting.live:
        tables.put("journals", start, journal)
    files.note_faults(tables, about, sighting.faults)
    return grown


def _size(draft: Draft) -> int:
    return sum([1 for step in draft.steps if step.use or words(step.message.blocks)])


def _after(draft: Draft, copied: int) -> Draft | None:
    """Without so many of the model's first steps. None if it made no more."""
    made = [step for step in draft.steps if step.message.role == "assistant"] if copied else draft.steps
    if len(made) <= copied:
        return None
    gone = set(made[:copied])
    return Draft(draft.mark, [step for step in draft.steps if step not in gone]) if gone else draft


def _recorded_elsewhere(tables: Tables, about: Conversation) -> dict[bytes, list[bytes]]:
    """The keys of the project's other turns, by their marks."""
    keys: dict[bytes, list[bytes]] = {}
    for name, other in journals(tables).items():
        for number, mark in enumerate(other.marks if other.project == about.project and name != about.id else (), 1):
            keys.setdefault(mark, []).append(numbered(name, number))
    return keys


def _count_steps(tables: Tables, keys: Sequence[bytes]) -> int:
    turns = filter(None, [tables.get("turns", key, Turn) for key in keys])
    return len({part.handle for turn in turns for part in turn.parts if part.kind != "request"})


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
