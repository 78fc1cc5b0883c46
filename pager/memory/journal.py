"""Adding what is new in a history to its conversation's turn records."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from pager.core.history import Link, Message
from pager.engine.pages.handles import handle_of
from pager.engine.state.records import Conversation
from pager.memory import files
from pager.memory.turns import Draft, Move, drafts, words
from pager.store.transaction import Transaction
from pager.store.turns import FORMAT, Journal, Part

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


def record(transaction: Transaction, sighting: Sighting) -> int:
    """Returns the number of turns that are new or longer."""
    about = sighting.conversation
    journal = transaction.turns.journal(about.id) or Journal(
        FORMAT, sighting.dialect, about.project, about.session, about.agent
    )
    if journal.format > FORMAT:
        return 0
    elsewhere = cache(lambda: _recorded_elsewhere(transaction, about))
    numbers = {mark: number for number, mark in enumerate(journal.marks, 1)}
    first_seen, grown = min(sighting.times), 0
    for whole in drafts(sighting.history):
        number, draft = numbers.get(whole.mark), _after(whole, journal.copied.get(whole.mark, 0))
        if not number and not (sighting.live and (not draft or whole.moves[0].call >= first_seen)):
            # We did not see it begin. A resumed session repeats the turns of the one that it goes on from.
            if copied := _count_moves(transaction, elsewhere().get(whole.mark, ())):
                journal.copied[whole.mark] = copied
            else:
                journal.copied.pop(whole.mark, None)
            draft = _after(whole, copied)
        if not draft:
            continue
        is_recent = sighting.live and draft.moves[-1].call >= first_seen
        if not number:
            number = numbers[draft.mark] = len(journal.marks) + 1
            journal.marks.append(draft.mark)
            journal.sizes.append(0)
        elif not is_recent and _size(draft) <= journal.sizes[number - 1]:
            continue
        if _extend(transaction, sighting, journal, number, draft):
            grown += 1
    if journal.marks or sighting.live:
        transaction.turns.set_journal(about.id, journal)
    files.note_faults(transaction.turns, about, sighting.faults)
    return grown


def _size(draft: Draft) -> int:
    return sum([1 for move in draft.moves if move.tool_call or words(move.message.blocks)])


def _after(draft: Draft, copied: int) -> Draft | None:
    """Without so many of the model's first moves. None if it made no more."""
    made = [move for move in draft.moves if move.message.role == "assistant"] if copied else draft.moves
    if len(made) <= copied:
        return None
    gone = set(made[:copied])
    return Draft(draft.mark, [move for move in draft.moves if move not in gone]) if gone else draft


def _recorded_elsewhere(transaction: Transaction, about: Conversation) -> dict[bytes, list[tuple[str, int]]]:
    """The conversations and numbers of the project's other turns, by their marks."""
    turns: dict[bytes, list[tuple[str, int]]] = {}
    for name, other in transaction.turns.journals().items():
        if other.project == about.project and name != about.id:
            for number, mark in enumerate(other.marks, 1):
                turns.setdefault(mark, []).append((name, number))
    return turns


def _count_moves(transaction: Transaction, turns: Sequence[tuple[str, int]]) -> int:
    return len({part.handle for part in transaction.turns.parts(turns) if part.kind != "request"})


def _extend(transaction: Transaction, sighting: Sighting, journal: Journal, number: int, draft: Draft) -> bool:
    about, messages = sighting.conversation, list[Message]()
    parts = transaction.turns.parts([(about.id, number)])
    known, before = {part.handle for part in parts}, len(parts)
    unseen = min(sighting.times.values())
    for move in draft.moves:
        if not (handle := _handle(move, draft)) or handle in known:
            continue
        known.add(handle)
        time = sighting.times.get(move.call, unseen) + move.call * _TICK
        journal.used = max(journal.used, time)
        messages += filter(None, (move.message, move.results))
        if move.tool_call and move.results:
            parts.append(Part("page", handle, time, move.message.digest, move.results.digest, move.tool_call.call_id))
            result = next(result for result in move.results.results if result.call_id == move.tool_call.call_id)
            files.note_page(transaction.turns, about, number, parts[-1], move.tool_call, result)
        else:
            parts.append(
                Part("request" if move.message.role == "user" else "answer", handle, time, move.message.digest)
            )
    if len(parts) > before:
        transaction.add_messages(about.id, messages)
        transaction.turns.set_parts(about.id, number, parts)
        journal.sizes[number - 1] = len(parts)
    return len(parts) > before


def _handle(move: Move, draft: Draft) -> str:
    """A page has the one that its ledger line shows."""
    if move.tool_call:
        return handle_of(move.tool_call.call_id, str(move.repeat)) if move.repeat else handle_of(move.tool_call.call_id)
    text = words(move.message.blocks)
    return text and handle_of(draft.mark.hex(), move.message.role, text)
