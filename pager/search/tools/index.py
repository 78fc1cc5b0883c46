"""Searching one set of tools. Exact names come first, and then several rankings fused by reciprocal rank."""

import heapq
import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from pager.core.tool_names import split_name
from pager.dialects.base import Definition
from pager.search.fusion import fuse
from pager.search.tools.document import Document
from pager.search.tools.lexicon import Lexicon, Scores

MAX_FOUND = 10
_MAX_QUERY = 2000  # characters
_DEPTH = 100  # of one ranking
_MEANING_VOTE = 3.0
_SURE = 0.45  # a cosine. Gibberish comes up to about this close to some tool.
_NAME = re.compile(r"[\w-]+")
_IDENTIFIER = re.compile(r"[_-]|[a-z][A-Z]")


class Index:
    def __init__(self, tools: Sequence[Definition]) -> None:
        self._names = [tool.name for tool in tools]
        self._by_name: defaultdict[str, list[str]] = defaultdict(list)
        for name in self._names:
            server, short = split_name(name)
            for alias in {name, short, f"{server}__{short}"}:
                self._by_name[alias.casefold()].append(name)
        self.documents = [Document.of(tool) for tool in tools]
        self._lexicon = Lexicon(self.documents)
        self.closeness: Callable[[str], list[float]] | None = None  # to each document, once they are embedded

    def search(self, query: str) -> list[str]:
        """The names of the best matches, best first."""
        query = query[:_MAX_QUERY].encode(errors="ignore").decode().strip().removeprefix("select:")
        tokens = names_in(query)
        exact = [
            name
            for token in tokens
            if len(tokens) == 1 or _IDENTIFIER.search(token) or token in self._names
            for name in sorted(self._by_name.get(token.casefold(), ()), key=lambda name: name != token)
        ]
        if set(tokens) <= set(exact):
            return list(dict.fromkeys(exact))[:MAX_FOUND]
        ranked = self._ranked(query)
        if len(tokens) > 1:  # several servers may have a tool of that name, and the other words say which
            exact.sort(key=lambda name: (name not in tokens, name not in ranked))
        return list(dict.fromkeys(exact + ranked))[:MAX_FOUND]

    def _ranked(self, query: str) -> list[str]:
        rankings = list(self._lexicon.rankings(query))
        if self.closeness:
            cosines = self.closeness(query)
            if rankings[0][1] or max(cosines, default=0) > _SURE:
                rankings.append((_MEANING_VOTE, dict(enumerate(cosines))))
        fused = fuse([(vote, _best(scores, _DEPTH)) for vote, scores in rankings])
        return [self._names[number] for number in _best(fused, MAX_FOUND)]


def names_in(query: str) -> list[str]:
    """The words of a query, any of which might be a tool's name."""
    return _NAME.findall(query, 0, _MAX_QUERY)


def _best(scores: Scores, count: int) -> list[int]:
    return heapq.nlargest(count, scores, key=scores.__getitem__)
