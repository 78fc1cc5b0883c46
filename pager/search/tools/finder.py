"""Finders keep the indexes that the engine searches, and what has been learnt about the upstream."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from itertools import takewhile
from typing import Protocol

import structlog

from pager.core.history import Block
from pager.dialects.base import Dialect
from pager.search.tools.index import Index

_KEPT = 4  # sets of tools
PATIENCE = 60.0  # seconds after tools were first deferred until which a search waits for their vectors
DOWNLOAD_PATIENCE = 6.0  # and after a download began, which may never end
_POLL = 0.05

log = structlog.get_logger()


class Embedding(Protocol):
    def closeness(self, texts: Iterable[str]) -> Callable[[str], list[float]]: ...


type Downloading = Callable[[], AbstractContextManager[None]]
"""A loader enters this while it uses the network."""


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

    def __init__(self, load: Callable[[Downloading], Embedding | None]) -> None:
        super().__init__()
        self._load = load
        self._model: Embedding | None = None
        self._loading = threading.Lock()
        self._tried = False
        self._download_due = math.inf
        self._computing = threading.Lock()
        self._closed = False

    def expect(self, dialect: Dialect, tools: Sequence[Block]) -> None:
        self._begin(self._shelf(dialect, tools))

    def search(self, dialect: Dialect, tools: Sequence[Block], query: str) -> list[str]:
        self._begin(shelf := self._shelf(dialect, tools))
        while time.monotonic() < min(shelf.since + PATIENCE, self._download_due) and not shelf.embedded.wait(_POLL):
            pass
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
            log.warning("tools are searched by their words alone", reason=type(error).__name__)
        finally:
            shelf.embedded.set()

    def _loaded_model(self) -> Embedding | None:
        with self._loading:
            if not self._tried:
                self._tried = True
                self._model = self._load(self._downloading)
        return self._model

    @contextmanager
    def _downloading(self) -> Iterator[None]:
        self._download_due = time.monotonic() + DOWNLOAD_PATIENCE
        try:
            yield
        finally:
            self._download_due = math.inf


def installed_model(downloading: Downloading) -> Embedding | None:
    """None without the extra."""
    try:
        from pager.search.embeddings import Embedder, download
    except ModuleNotFoundError:
        return None
    with downloading():
        files = download()
    return Embedder(*files)


def _index(shelf: _Shelf) -> Index:
    with shelf.lock:
        return shelf.index
