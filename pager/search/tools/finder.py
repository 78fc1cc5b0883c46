"""The finder keeps the indexes of the sets of tools that the engine searches."""

import threading
from collections import OrderedDict
from collections.abc import Sequence

from pager.core.history import Block
from pager.dialects.base import Dialect
from pager.search.tools.index import Index

_KEPT = 4  # sets of tools


class ToolSet:
    """One set of tools, whose index is made when it is first needed."""

    def __init__(self, dialect: Dialect, tools: Sequence[Block]) -> None:
        self._dialect, self._tools = dialect, tools
        self._index: Index | None = None
        self._lock = threading.Lock()
        self.embedded = threading.Event()
        self.is_expected = False  # its embedding has been asked for

    @property
    def index(self) -> Index:
        with self._lock:
            self._index = self._index or Index([self._dialect.definition(tool) for tool in self._tools])
            return self._index


class Finder:
    """Searches by words alone, and does no I/O. Threads may share it."""

    def __init__(self) -> None:
        self._sets: OrderedDict[frozenset[bytes], ToolSet] = OrderedDict()
        self._lock = threading.Lock()

    def expect(self, dialect: Dialect, tools: Sequence[Block]) -> None:
        """These may be searched soon."""

    def search(self, dialect: Dialect, tools: Sequence[Block], query: str) -> list[str]:
        return self._tool_set(dialect, tools).index.search(query)

    def _tool_set(self, dialect: Dialect, tools: Sequence[Block]) -> ToolSet:
        key = frozenset([tool.digest for tool in tools])
        with self._lock:
            tool_set = self._sets.pop(key, None) or ToolSet(dialect, sorted(tools, key=lambda tool: tool.tool))
            self._sets[key] = tool_set
            if len(self._sets) > _KEPT:
                self._sets.popitem(last=False)
        return tool_set
