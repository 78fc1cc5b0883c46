"""Turn records as people ask for them: by project, conversation, id or search."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from pager.core.errors import UserError
from pager.core.projects import project_folder
from pager.engine.pages import ledger
from pager.memory import index, search
from pager.memory.reading import DialectNamed, Passage, Reader, date, turn_id
from pager.memory.turns import typed
from pager.reports.inventory import Inventory
from pager.store.storage import Storage
from pager.store.turns import FORMAT, Journal

type Place = tuple[str, int]
"""A conversation, and the number of one of its turns."""


class ToolCall(msgspec.Struct):
    handle: str  # of its page, in its own conversation
    tool: str
    arguments: Mapping[str, Any]
    outcome: str
    changes: str  # the file that it edited or wrote, if any


class TurnRecord(msgspec.Struct):
    id: str
    time: str
    project: str
    conversation: str
    session: str
    agent: str
    request: str  # what the user typed; empty if the agent went on by itself
    calls: list[ToolCall]
    answer: str
    matches: list[str] = []


def turn_record(reader: Reader, conversation: str, turn: int) -> TurnRecord | None:
    passages = reader.turn(conversation, turn)
    if not passages:
        return None
    journal = passages[0].journal
    prompts = [typed(passage.said) for passage in passages if passage.part.kind == "request"]
    answers = [passage.text for passage in passages if passage.part.kind == "answer"]
    return TurnRecord(
        turn_id(conversation, turn),
        date(passages[0].part.time).isoformat(),
        journal.project,
        conversation,
        journal.session,
        journal.agent,
        "\n\n".join(filter(None, prompts)),
        [_tool_call(passage) for passage in passages if passage.tool_call],
        answers[-1] if answers else "",
    )


def select(inventory: Inventory, name: str | None, project: str | None, here: Path | None) -> dict[str, Journal]:
    """Those that are named; else those of the project that holds `here`, if any does; else all."""
    if name is not None or project is not None:
        listed = inventory.select(name, project)
    else:
        listed = inventory.conversations()
        known = {each.conversation.project for each in listed}
        folders = [project_folder(str(folder)) for folder in (here, *here.parents)] if here else []
        if own := next((folder for folder in folders if folder in known), None):
            listed = [each for each in listed if each.conversation.project == own]
    found = inventory.read(lambda transaction: transaction.turns.journals()) or {}
    journals = {each.id: found[each.id] for each in listed if each.id in found and found[each.id].sizes}
    if any(journal.format > FORMAT for journal in journals.values()):
        raise UserError("A newer ctxpager has written these turn records. Upgrade to read them.")
    return journals


def newest(reader: Reader, among: Mapping[str, Journal], most: int) -> list[Place]:
    """In the order of time. 0 is all of them."""
    timed: list[tuple[float, Place]] = []
    for name in sorted(among, key=lambda name: -among[name].used):
        if most and len(timed) == most and timed[0][0] > among[name].used:
            break
        parts = [((name, turn), reader.parts(name, turn)) for turn in range(1, len(among[name].sizes) + 1)[-most:]]
        timed = sorted(timed + [(found[0].time, place) for place, found in parts if found])[-most:]
    return [place for _, place in timed]


def index_all(storage: Storage, dialects: DialectNamed, among: Mapping[str, Journal]) -> None:
    for conversation in storage.read(lambda transaction: index.behind(transaction.turns, among)):
        index.complete(storage, dialects, conversation)


def matching(reader: Reader, among: Mapping[str, Journal], query: str, most: int) -> Iterator[TurnRecord]:
    """The best first."""
    projects = {journal.project for journal in among.values()}
    hits = [
        hit
        for project in sorted(projects)
        for hit in search.search(reader, project, query, 4 * most, among.__contains__)
    ]
    turns: dict[Place, list[str]] = {}
    for hit in sorted(hits, key=lambda hit: -hit.score):
        stale = " (its file has changed since)" if hit.changed else ""
        match = "\n".join([hit.heading + stale, *hit.excerpts])
        turns.setdefault((hit.passage.conversation, hit.passage.turn), []).append(match)
    for place, matches in list(turns.items())[:most]:
        if record := turn_record(reader, *place):
            yield msgspec.structs.replace(record, matches=matches)


def _tool_call(passage: Passage) -> ToolCall:
    entry = passage.entry
    assert entry
    changes = entry.file if entry.action in ("edit", "write") and not entry.error else ""
    outcome = ledger.outcome(entry).partition(";")[0]  # without its hook, which quotes the result
    return ToolCall(passage.part.handle, entry.tool, entry.tool_call.arguments, outcome, changes)
