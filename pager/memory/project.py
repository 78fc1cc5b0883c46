"""A proxy's memory: it writes turn records behind the requests, and answers the engine from them."""

import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import structlog

from pager.core.history import chain
from pager.core.projects import project_name
from pager.core.write_behind import WriteBehind
from pager.dialects.base import Dialect
from pager.engine.accounts.step import Step
from pager.engine.pages.recall import Recall, Recalled, window
from pager.engine.pages.search import MAX_PAGES
from pager.engine.pages.table import PageTable
from pager.engine.state.records import Conversation
from pager.memory import files, index, search
from pager.memory.journal import Sighting, record
from pager.memory.reading import DialectNamed, Passage, Reader
from pager.store.failures import StoreBusy, StoreFailure
from pager.store.storage import OPEN_AND_CLOSE_PATIENCE, PATIENCE, Storage
from pager.store.transaction import Transaction
from pager.store.turns import file_key

_DELAY = 0.25  # seconds before what was seen is written
_RETRY = 2.0  # before a store that could not be written is tried again
_FRESH = 60.0  # for which lessons, and the knowledge that a project is indexed, are trusted
_BATCH = 16  # parts indexed in one transaction, for which a collection might wait
_MAX_WAITING = 64  # histories; one that is dropped is recorded at its conversation's next request
_HEADER = "From other conversations in this project. They may be out of date. Recall one whole by the name before it."
_NO_SUCH_PAGE = "No page in this project has that name. Search for it with `query`."

log = structlog.get_logger()

type Peers = Callable[[], list[str] | None]
"""Gives the other members of the user's group, or None if they are in none."""

type _Waiting = tuple[Sighting, Dialect, Callable[[], str] | None]


class _Source(NamedTuple):
    """One user's conversations in one project."""

    peer: str  # empty for the user who asks
    project: str
    asking: str  # the conversation that asks, which is left out

    def origin(self, passage: Passage, changed: float) -> str:
        origin = search.origin(passage, changed)
        return f"{origin} It was {self.peer}'s, whose copy of the project may differ." if self.peer else origin


class ProjectMemory:
    """Threads may share it. A request only ever adds to a list here."""

    def __init__(self, storage: Storage, dialects: DialectNamed, peers: Peers, *, recalls: bool) -> None:
        self._recalls, self._peers = recalls, peers
        self._storage = storage
        self._dialects = dialects
        self._waiting: list[_Waiting] = []
        self._lessons: dict[str, tuple[float, Mapping[bytes, float]]] = {}
        self._checked: dict[str, float] = {}  # when each project was last found to be indexed
        self._backlog: list[str] = []  # conversations from before recall was turned on
        self._noting, self._writing = threading.Lock(), threading.Lock()
        self._writer = WriteBehind("memory", self._work, _DELAY)

    @property
    def recalls(self) -> bool:
        """A group exists for the sake of project recall, so its members always have that."""
        return self._recalls or self._peers() is not None

    def note(self, dialect: Dialect, step: Step, answer: Callable[[], str] | None) -> None:
        """`answer` reads the text of a reply that ends its turn, which no request may ever have."""
        history = step.record.history
        times, faults = {history[-1].replies + 1: step.time}, dict.fromkeys(step.faulted_files, step.time)
        sighting = Sighting(step.conversation, dialect.name, history, times, faults=faults)
        with self._noting:
            for number, (earlier, _, _) in enumerate(self._waiting):
                if _leads_to(earlier, sighting):
                    sighting.times, sighting.faults = earlier.times | times, earlier.faults | faults
                    del self._waiting[number]
                    break
            self._waiting = [*self._waiting[-_MAX_WAITING:], (sighting, dialect, answer)]
        self._writer.wake()

    def learnt(self, conversation: Conversation, now: float) -> Callable[[str], float] | None:
        project = conversation.project
        read, weights = self._lessons.get(project, (0.0, {}))
        if project and not 0 <= now - read < _FRESH:
            try:
                found = self._storage.read(lambda transaction: files.lessons(transaction.turns, project, now))
            except StoreFailure:
                found = []
            weights = {lesson.file: lesson.weight for lesson in found}
            self._lessons[project] = now, weights
        return (lambda path: weights.get(file_key(path), 0.0)) if weights else None

    def recall(self, conversation: Conversation, page: str, query: str, offset: int, limit: int) -> Recalled:
        self.flush()  # an agent beside this one may have only just seen it
        self._writer.wake()  # which may have found earlier conversations to index
        try:
            sources = self._sources(conversation)
            if page:
                found = (self._read(source, partial(_page, page, offset, limit)) for source in sources)
                return next(filter(None, found), Recalled(_NO_SUCH_PAGE))
            hits = [hit for source in sources for hit in self._read(source, partial(_hits, query))]
        except StoreFailure:
            return Recalled("The project's earlier conversations can't be read now.")
        best = [text for _, text in sorted(hits, key=lambda hit: -hit[0])[:MAX_PAGES]]
        text = "\n\n".join([_HEADER, *best]) if best else "No other conversation in this project matches."
        if self._backlog:
            text += "\nOlder ones are still being indexed."
        return Recalled(window(text, offset, limit))

    def flush(self, patience: float = PATIENCE) -> None:
        with self._writing:
            with self._noting:
                waiting, self._waiting = self._waiting, []
            for number, item in enumerate(waiting):
                try:
                    self._write(*item, patience)
                except StoreFailure:  # the store tells of these
                    with self._noting:
                        self._waiting = waiting[number:] + self._waiting
                    return
                except Exception:
                    log.exception("a turn could not be recorded")

    def close(self) -> None:
        self._writer.close()
        self.flush(OPEN_AND_CLOSE_PATIENCE)

    def _sources(self, conversation: Conversation) -> list[_Source]:
        """On another machine a project has another folder, so a peer's is known by its folder's name."""
        sources, name = [_Source("", conversation.project, conversation.id)], project_name(conversation.project)
        for peer in self._peers() or ():
            folders = self._storage.for_user(peer).look_up(lambda transaction: transaction.turns.projects())
            sources += [
                _Source(peer, folder, "") for folder in sorted(folders) if name and project_name(folder) == name
            ]
        return sources

    def _read[T](self, source: _Source, work: Callable[[Reader, _Source], T]) -> T:
        storage = self._storage.for_user(source.peer) if source.peer else self._storage
        return storage.read(lambda transaction: work(Reader(transaction, self._dialects), source))

    def _write(self, sighting: Sighting, dialect: Dialect, answer: Callable[[], str] | None, patience: float) -> None:
        about = sighting.conversation
        if answer and sighting.history[-1].message.role != "assistant" and (text := answer()):
            sighting.history = history = list(sighting.history)
            chain(history, dialect.message("assistant", [dialect.text(text)]))

        def write(transaction: Transaction) -> None:
            record(transaction, sighting)
            transaction.touch([about.id], time.time())

        self._storage.write(write, patience=patience)
        if sighting.faults:
            self._lessons.pop(about.project, None)
        if self.recalls and about.project:
            while self._index(about.id, patience):
                time.sleep(index.PAUSE)
            if about.project not in self._checked or time.monotonic() - self._checked[about.project] > _FRESH:
                self._checked[about.project] = time.monotonic()
                late = self._storage.read(partial(_unindexed, about.project))
                self._backlog = list(dict.fromkeys(late + self._backlog))

    def _index(self, conversation: str, patience: float = PATIENCE) -> bool:
        return index.advance(self._storage, self._dialects, conversation, _BATCH, patience)

    def _work(self) -> float | None:
        self.flush()
        with self._writing:
            try:
                if self._backlog and not self._index(self._backlog[0]):
                    del self._backlog[0]
            except StoreBusy:
                return _RETRY
            except Exception:
                log.exception("earlier conversations could not be indexed")
                self._backlog = []
        if self._backlog:
            return index.PAUSE
        return _RETRY if self._waiting else None


def _leads_to(earlier: Sighting, later: Sighting) -> bool:
    length = len(earlier.history)
    same = earlier.conversation.id == later.conversation.id and length <= len(later.history)
    return same and later.history[length - 1].head == earlier.history[-1].head


def _unindexed(project: str, transaction: Transaction) -> list[str]:
    journals = {name: journal for name, journal in transaction.turns.journals().items() if journal.project == project}
    return index.behind(transaction.turns, journals)


def _hits(query: str, reader: Reader, source: _Source) -> list[tuple[float, str]]:
    hits = search.search(reader, source.project, query, MAX_PAGES, lambda other: other != source.asking)
    return [
        (hit.score, "\n".join([hit.heading, source.origin(hit.passage, hit.changed), *hit.excerpts])) for hit in hits
    ]


def _page(name: str, offset: int, limit: int, reader: Reader, source: _Source) -> Recalled | None:
    if not (passage := search.find(reader, source.project, name)):
        return None
    origin = source.origin(passage, search.changed(reader, passage))
    if not passage.entry:
        return Recalled(f"{origin} Its {passage.part.kind}:\n{window(passage.text, offset, limit)}")
    found = Recall(PageTable(passage.dialect), lambda: iter(()), 0).page(passage.entry, offset, limit)
    return Recalled(f"{origin}\n{found.text}", found.media)
