"""The tools that a Claude Code transcript is taken to have had, since it records none: those of today's client.

They are carved out of the shared prefix once that has its recorded size, so no bill without paging changes. Only whole
tools are assumed, and only those that fit. What is left of the prefix stays text that nothing can defer.

Where today's client is supposed, its whole prefix takes the place of the recorded one, and so the bill does change.
"""

import tomllib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from pager.core.history import Block
from pager.core.sizes import BYTES_PER_TOKEN
from pager.dialects import rawjson
from pager.dialects.base import Dialect
from pager.dialects.messages.blocks import read_tool
from replay.simulation.preambles import filler
from replay.simulation.scene import Scene, tokens_of
from traces.formats import claude_code
from traces.trace import Trace

type Client = Literal["interactive", "headless"]


class _Tool(msgspec.Struct, forbid_unknown_fields=True):
    bytes: int
    sentence: str
    optional: bool = False
    not_in: frozenset[Literal["headless", "subagent"]] = frozenset()


class _Client(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    shared_system_bytes: int
    tools: dict[str, _Tool]


CLIENT = msgspec.convert(tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")), _Client)


def assume_tools(
    scenes: Sequence[Scene], trace: Trace, scale: float, dialect: Dialect, supposed: Client | None = None
) -> tuple[str, ...]:
    """Give a transcript's scenes the tools that fit their sized preamble, or all those of a supposed client.

    Returns the names of the tools.
    """
    if trace.format != claude_code.NAME or any(call.preamble for call in trace.calls):
        return ()
    shared, *rest = scenes[0].system
    loaded = _loaded_by_the_client(scenes)
    headless = supposed == "headless" if supposed else trace.headless
    offered = _offered(loaded, headless=headless, subagent=bool(trace.agent))
    shared_text = round(CLIENT.shared_system_bytes / BYTES_PER_TOKEN / scale)
    if supposed:
        tools = [_definition(name, tool, scale) for name, tool in offered.items()]
    elif tools := _fitting(offered, shared.tokens - shared_text, scale):
        shared_text = shared.tokens - tokens_of(tools)
    else:
        return ()
    system = filler(dialect, shared_text), *rest
    declared = *tools, *[read_tool(rawjson.dump({"name": name, "defer_loading": True})) for name in loaded]
    for scene in scenes:
        scene.tools, scene.system = declared, system
    return tuple([tool.tool for tool in tools])


def _loaded_by_the_client(scenes: Sequence[Scene]) -> list[str]:
    """The tools that a recorded search loaded. They were deferred already, and so are no part of the prefix."""
    results = [result for scene in scenes for message in scene.added for result in message.results]
    return sorted({name for result in results for name in result.references})


def _offered(deferred: Collection[str], *, headless: bool, subagent: bool) -> dict[str, _Tool]:
    """The tools that today's client has in the prompt of such a run."""
    kinds = {kind for kind, fits in (("headless", headless), ("subagent", subagent)) if fits}
    return {name: tool for name, tool in CLIENT.tools.items() if name not in deferred and kinds.isdisjoint(tool.not_in)}


def _fitting(offered: dict[str, _Tool], room: int, scale: float) -> list[Block]:
    """All that every client has, or none at all; and then the optional ones, from the smallest on."""
    tools: list[Block] = []
    for name, tool in sorted(offered.items(), key=lambda each: (each[1].optional, each[1].bytes)):
        block = _definition(name, tool, scale)
        if block.tokens > room:
            return tools if tool.optional else []
        room -= block.tokens
        tools.append(block)
    return tools


def _definition(name: str, tool: _Tool, scale: float) -> Block:
    """One that is billed at three bytes a token. A trace's scale is that of code and logs, which are denser."""

    def wire(padding: int) -> bytes:
        description = f"{tool.sentence} {'.' * padding}"
        return rawjson.dump({"name": name, "description": description, "input_schema": {"type": "object"}})

    return read_tool(wire(round(tool.bytes / scale) - len(wire(0))))
