"""Adding a trace's turns to the store."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from pager.core.history import Link, Message, chain, digest
from pager.core.plain import Json
from pager.core.projects import project_folder
from pager.dialects import rawjson
from pager.dialects.base import Dialect
from pager.engine.state.records import Conversation
from pager.memory import index
from pager.memory.journal import Sighting, record
from pager.memory.turns import drafts
from pager.store.lmdb.database import Database
from pager.store.lmdb.expiry import tick
from pager.store.tables import Tables, prefix
from traces.trace import Trace


@dataclass(frozen=True, slots=True)
class Imported:
    conversation: str
    project: str
    turns: int  # that are new or longer


def import_trace(database: Database, dialect: Dialect, trace: Trace, folder: str = "") -> Imported:
    project = project_folder(folder or trace.folder)
    branches = list(_branches(trace, dialect))
    opening = next((draft.mark for history, _ in branches for draft in drafts(history)), b"")
    name = digest("import", project, trace.session, trace.agent, opening)[:8].hex()
    about = Conversation(name, trace.calls[0].time, trace.calls[-1].time, trace.session, trace.agent, project)

    def write(tables: Tables) -> int:
        turns = sum([record(tables, Sighting(about, dialect.name, *branch, live=False)) for branch in branches])
        if turns:
            for history, _ in branches:
                tables.add_history(name, history)
            tables.put("conversations", prefix(name), about)
            tables.put("touched", prefix(name), tick(tables, time.time()))
        return turns

    with database.exclusive(index.PATIENCE):
        turns = database.write(write, sync=True)
    index.complete(database, lambda _: dialect, name)
    return Imported(name, project, turns)


def _branches(trace: Trace, dialect: Dialect) -> Iterator[tuple[list[Link], dict[int, float]]]:
    """Each history at its longest, before a rewind or a compaction cuts it, with the times of its calls."""

    def message(json: Json) -> Message:
        return dialect.message(json["role"], [dialect.block(rawjson.dump(block)) for block in json["content"]])

    history: list[Link] = []
    times: dict[int, float] = {}
    for call in trace.calls:
        if call.keep < len(history):
            yield history, times
            history, times = history[: call.keep], times.copy()
        for json in (*call.added, {"role": "assistant", "content": call.reply}):
            chain(history, message(json))
        times[history[-1].replies] = call.time
    yield history, times
