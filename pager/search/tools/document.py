"""A tool as a search sees it: four texts, each of bounded length."""

from collections import deque
from typing import Any, NamedTuple, Self

from pager.core.tool_names import split_name
from pager.dialects.base import Definition
from pager.search.terms import words

_MAX_CHARACTERS = 2000  # of one field
_MAX_NODES = 500  # of a schema


class Document(NamedTuple):
    name: str
    description: str
    parameters: str
    server: str

    @classmethod
    def of(cls, tool: Definition) -> Self:
        server, name = split_name(tool.name)
        fields = name, tool.description, _parameters(tool.schema), server
        return cls(*[field[:_MAX_CHARACTERS].encode(errors="ignore").decode() for field in fields])

    @property
    def summary(self) -> str:
        """What an embedding is made of."""
        return f"{' '.join(words(self.server))}: {' '.join(words(self.name))}. {self.description} {self.parameters}"


def _parameters(schema: Any) -> str:
    """Their names, descriptions and choices, the outermost first. References are not followed, so none can loop."""
    texts: list[str] = []
    pending = deque([schema])
    for _ in range(_MAX_NODES):
        if not pending:
            break
        node = pending.popleft()
        if isinstance(node, list):
            pending += node[:_MAX_NODES]
        elif isinstance(node, dict):
            for key in ("properties", "enum"):
                texts += map(str, node[key]) if isinstance(node.get(key), dict | list) else ()
            texts += [node["description"]] if isinstance(node.get("description"), str) else ()
            pending += [value for value in node.values() if isinstance(value, dict | list)]
    return " ".join(texts)
