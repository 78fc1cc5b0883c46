"""The finder of a running proxy, which also searches by meaning if the embedding model is installed."""

import threading
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from typing import Protocol

import structlog

from pager.core.history import Block
from pager.dialects.base import Dialect
from pager.search.tools.finder import Finder, ToolSet

PATIENCE = 0.25  # seconds for which a search waits for its tools' vectors

log = structlog.get_logger()


class Embedding(Protocol):
    def closeness(self, texts: Iterable[str]) -> Callable[[str], list[float]]: ...


class EagerFinder(Finder):
    """Indexes and embeds tools in a thread, from the first request that defers them.

    A model takes seconds to ask for a tool, so the work is often done by then. If not, the search goes by words alone.
    """

    def __init__(self, load: Callable[[], Embedding | None]) -> None:
        super().__init__()
        self._load = load
        self._model: Embedding | None = None
        self._loading = threading.Lock()
        self._tried = False
        self._computing = threading.Lock()
        self._closed = False

    def expect(self, dialect: Dialect, tools: Sequence[Block]) -> None:
        self._begin(self._tool_set(dialect, tools))

    def search(self, dialect: Dialect, tools: Sequence[Block], query: str) -> list[str]:
        self._begin(tool_set := self._tool_set(dialect, tools))
        tool_set.embedded.wait(PATIENCE)
        return tool_set.index.search(query)

    def close(self) -> None:
        """Python aborts if it ends while a thread is inside the model. A download can be abandoned."""
        self._closed = True
        with self._computing:
            pass

    def _begin(self, tool_set: ToolSet) -> None:
        with self._lock:
            if not tool_set.is_expected:
                tool_set.is_expected = True
                threading.Thread(target=self._prepare, args=[tool_set], name="tools", daemon=True).start()

    def _prepare(self, tool_set: ToolSet) -> None:
        def is_wanted(_: object = None) -> bool:
            return not self._closed and tool_set in list(self._sets.values())

        try:
            index = tool_set.index
            if model := self._loaded_model():
                with self._computing:
                    closeness = model.closeness(takewhile(is_wanted, [each.summary for each in index.documents]))
                index.closeness = closeness if is_wanted() else None
        except Exception as error:
            log.warning("tools are searched by their words alone", reason=type(error).__name__)
        finally:
            tool_set.embedded.set()

    def _loaded_model(self) -> Embedding | None:
        with self._loading:
            if not self._tried:
                self._tried = True
                self._model = self._load()
        return self._model


def installed_model() -> Embedding | None:
    """None without the extra."""
    try:
        from pager.search.embeddings import Embedder, download
    except ModuleNotFoundError:
        return None
    return Embedder(*download())
