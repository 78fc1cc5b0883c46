"""What we say to the model about deferred tools. All of it is stored in a plan, so it can be changed freely.

The catalogue is in our own tool's description, where text would carry our authority. So it takes nothing from a
server's descriptions: only the names of servers, and single words from the names of their tools, in an order of our
making. The client's own tools have that authority already, and get a sentence each.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from pager.core.tool_names import split_name
from pager.dialects.base import Definition
from pager.engine.plan.decisions import ANY_ARGUMENTS
from pager.engine.plan.parts import Declaration
from pager.engine.plan.wording import FIND_TOOLS
from pager.search.terms import words

_INSTRUCTION = (
    "More tools exist than are loaded. Search here before you decide that something can't be done, or work around it. "
    "`query` says what you need, or gives tool names. The best matches are loaded, and can then be called."
)
_ON_STUBS = " A tool that is listed with no parameters is only a stub: get its definition here before you call it."
_SCHEMA = '{"type":"object","properties":{"query":{"type":"string"}},"required":["query"]}'
_MAX_SERVERS, _MAX_BUILT_IN, _MAX_TOPICS, _MAX_LABEL, _MAX_STUB = 150, 100, 12, 40, 60
_MAX_SUMMARY = 240  # characters
_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")
_TOPIC = re.compile(r"(?!(?:get|set|list|all|tool|tools|info)$)[a-z][a-z0-9]{1,19}")
_OPEN_BRACKET = re.compile(r"\s+\([^)]*$")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|[\n。]")


def finder(names: Iterable[str], built_in: Iterable[Definition] = (), *, stubs: bool) -> Declaration:
    """The tool that searches for the hidden tools of these names, and for these of the client's own."""
    instruction = _INSTRUCTION + _ON_STUBS if stubs else _INSTRUCTION
    return Declaration(FIND_TOOLS, "\n".join([instruction, *_sentences(built_in), catalogue(names)]), _SCHEMA)


def catalogue(names: Iterable[str]) -> str:
    """An overview of these tools, by server."""
    servers = defaultdict[str, list[str]](list)
    for server, name in map(split_name, sorted(names)):
        servers[server].append(name)
    lines = []
    if built_in := servers.pop("", None):
        lines.append(f"Built in: {', '.join(map(_label, built_in[:_MAX_BUILT_IN]))}")
    largest = sorted(sorted(servers, key=lambda server: -len(servers[server]))[:_MAX_SERVERS])
    lines.append("Servers, with their number of tools and words from those tools' names:")
    lines += [f"{_label(server)} ({len(servers[server])}): {_topics(server, servers[server])}" for server in largest]
    more = f"{len(servers) - len(largest)} more, and any" if len(largest) < len(servers) else "Any"
    return "\n".join([*lines, f"{more} that connect later are searched too."])


def stub(tool: Definition) -> Declaration:
    """A tool's name and the start of its description, without its parameters."""
    return Declaration(tool.name, summary(tool, _MAX_STUB) or "(stub)", ANY_ARGUMENTS)


def summary(tool: Definition, length: int = _MAX_SUMMARY) -> str:
    """The first sentence of a tool's description, in at most so many characters. It never ends within brackets."""
    sentence = _SENTENCE_END.split(tool.description.strip()[: length + 1], maxsplit=1)[0]
    if len(sentence) > length:
        sentence = sentence[:length].rsplit(" ", 1)[0]
    return _OPEN_BRACKET.sub("", sentence).encode(errors="ignore").decode()


def listing(tools: Iterable[Definition]) -> str:
    """What the client's own search says of the built-in tools that we defer. Their words are the client's too."""
    opening = 'These tools are deferred too. Load one with "select:" and its name before you call it.'
    return "\n".join([opening, *_sentences(tools)])


def definitions(tools: Iterable[Definition]) -> str:
    """The answer that gives these tools as text."""
    lines = [json.dumps(tool._asdict(), ensure_ascii=False, separators=(",", ":")) for tool in tools]
    return "\n".join(["Definitions, as their servers give them. Call each by its name:", *lines])


def no_match(names: Iterable[str]) -> str:
    """The answer to a search that found none of these tools."""
    return f"No tool matches. Try other words, a server's name or a tool's name.\n{catalogue(names)}"


def already_loaded(names: Iterable[str]) -> str:
    """The answer to a search for tools that are not hidden."""
    return f"Already loaded, and ready to call: {', '.join(names)}."


def too_large(names: Iterable[str]) -> str:
    """The answer to a search whose matches don't fit."""
    return f"These match, but are too large to load now: {', '.join(names)}. Ask for one alone, or call it directly."


NOTHING_DEFERRED = "This search has no tools to load. Use those that are declared."


def _sentences(tools: Iterable[Definition]) -> list[str]:
    return [f"- {tool.name}: {summary(tool)}" for tool in tools]


def _label(name: str) -> str:
    return _UNSAFE.sub("_", name[:_MAX_LABEL])


def _topics(server: str, names: list[str]) -> str:
    counts = Counter([word for name in names for word in dict.fromkeys(words(name)) if _TOPIC.fullmatch(word)])
    for word in words(server):
        del counts[word]
    return ", ".join(sorted([word for word, _ in counts.most_common(_MAX_TOPICS)]))
