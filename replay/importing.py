"""Adding a trace's turns to the store."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

from pager.core.history import Link, Message, chain, digest
from pager.core.plain import Json
from pager.core.projects import project_folder
from pager.dialects import rawjson
from pager.dialects.base import Dialect
from pager.dialects.known import DIALECTS
from pager.engine.state.records import Conversation
from pager.memory import index
from pager.memory.journal import Sighting, record
from pager.memory.turns import drafts
from pager.store import page_index
from pager.store.storage import COMMAND_PATIENCE, Storage
from pager.store.transaction import Transaction
from traces.trace import Trace


@dataclass(frozen=True, slots=True)
class Imported:
    conversation: str
    project: str
    turns: int  # that are new or longer


def import_trace(storage: Storage, dialect: Dialect, trace: Trace, folder: str = "") -> Imported:
    project = project_folder(folder or trace.folder)
    branches = list(_branches(trace, dialect))
    opening = next((draft.mark for history, _ in branches for draft in drafts(history)), b"")
    name = digest("import", project, trace.session, trace.agent, opening)[:8].hex()
    about = Conversation(name, trace.calls[0].time, trace.calls[-1].time, trace.session, trace.agent, project)

    def write(transaction: Transaction) -> int:
        turns = sum([record(transaction, Sighting(about, dialect.name, *branch, live=False)) for branch in branches])
        if turns:
            for history, _ in branches:
                transaction.add_history(name, history)
            transaction.set_conversation(about)
            transaction.touch([name], time.time())
        return turns

    turns = storage.write(write, durable=True, patience=COMMAND_PATIENCE)
    index.complete(storage, lambda _: dialect, name)
    if turns:
        page_index.catch_up(storage, DIALECTS, name, patience=COMMAND_PATIENCE, until=math.inf)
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
