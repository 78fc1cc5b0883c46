"""Finders keep the indexes that the engine searches, and what has been learnt about the upstream."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import takewhile
from typing import Protocol

import structlog

from pager.dialects.base import Dialect
from pager.history import Block
from pager.tools.index import Index

_KEPT = 4  # sets of tools
LOAD_PATIENCE = 8.0  # seconds after its start until which a search waits for the model, which may be downloading
EMBED_PATIENCE = 20.0  # and likewise for the vectors of one set of tools

log = structlog.get_logger()


class Embedding(Protocol):
    def closeness(self, texts: Iterable[str]) -> Callable[[str], list[float]]: ...


class _Shelf:
    """One set of tools, whose index is made when it is first needed."""

    def __init__(self, dialect: Dialect, tools: Sequence[Block]) -> None:
        self._dialect, self._tools = dialect, tools
        self.lock = threading.Lock()
        self.embedded = threading.Event()
        self.since = 0.0  # when its embedding was asked for

    @cached_property
    def index(self) -> Index:
        return Index([self._dialect.definition(tool) for tool in self._tools])


class Finder:
    """Searches by words alone, and does no I/O. Threads may share it."""

    def __init__(self) -> None:
        self.refusing: set[str] = set()  # the models for which the upstream has rejected deferral
        self._shelves: OrderedDict[frozenset[bytes], _Shelf] = OrderedDict()
        self._lock = threading.Lock()

    def expect(self, dialect: Dialect, tools: Sequence[Block]) -> None:
        """These may be searched soon."""

    def search(self, dialect: Dialect, tools: Sequence[Block], query: str) -> list[str]:
        return _index(self._shelf(dialect, tools)).search(query)

    def _shelf(self, dialect: Dialect, tools: Sequence[Block]) -> _Shelf:
        key = frozenset([tool.digest for tool in tools])
        with self._lock:
            shelf = self._shelves.pop(key, None) or _Shelf(dialect, sorted(tools, key=lambda tool: tool.tool))
            self._shelves[key] = shelf
            if len(self._shelves) > _KEPT:
                self._shelves.popitem(last=False)
        return shelf


class EagerFinder(Finder):
    """Indexes and embeds tools in a thread, from the first request that defers them.

    A model takes seconds to ask for a tool, so the work is usually done by then. If not, the search waits a while:
    its answer is frozen, and a tool that it misses costs a round trip or the task.
    """

    def __init__(self, load: Callable[[], Embedding | None]) -> None:
        super().__init__()
        self._load = load
        self._model: Embedding | None = None
        self._loading = threading.Lock()
        self._loaded = threading.Event()
        self._since = 0.0
        self._computing = threading.Lock()
        self._closed = False

    def expect(self, dialect: Dialect, tools: Sequence[Block]) -> None:
        self._begin(self._shelf(dialect, tools))

    def search(self, dialect: Dialect, tools: Sequence[Block], query: str) -> list[str]:
        self._begin(shelf := self._shelf(dialect, tools))
        if self._loaded.wait(self._since + LOAD_PATIENCE - time.monotonic()):
            shelf.embedded.wait(shelf.since + EMBED_PATIENCE - time.monotonic())
        return _index(shelf).search(query)

    def close(self) -> None:
        """Python aborts if it ends while a thread is inside the model. A download can be abandoned."""
        self._closed = True
        with self._computing:
            pass

    def _begin(self, shelf: _Shelf) -> None:
        with self._lock:
            if not shelf.since:
                shelf.since = time.monotonic()
                self._since = self._since or shelf.since
                threading.Thread(target=self._prepare, args=[shelf], name="tools", daemon=True).start()

    def _prepare(self, shelf: _Shelf) -> None:
        def is_wanted(_: object = None) -> bool:
            return not self._closed and shelf in list(self._shelves.values())

        try:
            index = _index(shelf)
            if model := self._loaded_model():
                with self._computing:
                    closeness = model.closeness(takewhile(is_wanted, [each.summary for each in index.documents]))
                index.closeness = closeness if is_wanted() else None
        except Exception as error:
            log.warning("tools are searched by their words alone", reason=f"{type(error).__name__}: {error}")
        finally:
            shelf.embedded.set()

    def _loaded_model(self) -> Embedding | None:
        with self._loading:
            try:
                if not self._loaded.is_set():
                    self._model = self._load()
            finally:
                self._loaded.set()
        return self._model


def installed_model() -> Embedding | None:
    """None without the extra."""
    try:
        from pager.tools.embeddings import Embedder
    except ModuleNotFoundError:
        return None
    return Embedder()


def _index(shelf: _Shelf) -> Index:
    with shelf.lock:
        return shelf.index
