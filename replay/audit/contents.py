"""What a context holds from call to call, by part."""

from collections import Counter
from typing import NamedTuple

from pager.core import traits
from pager.core.history import Block, Kind, Message, Request
from pager.core.models import Model
from pager.engine.passes.tools.defer import decide
from pager.engine.plan.parts import Deferral
from pager.engine.planning.options import Options
from pager.engine.state.tool_usage import Habits
from replay.simulation.preambles import UNRECORDED
from replay.simulation.scene import Scene
from replay.simulation.script import Script

TOOLS, RESULTS, INPUTS = "tool definitions", "tool results", "tool inputs"
_UNRECORDED_PREAMBLE = "system prompt and tools"
_SAID = {"user": "prompts", "assistant": "the model's text", "system": "system messages"}
_DEFERRING = Options(defer="mcp")
_LEAST_DUPLICATE = 200  # characters; a shorter result is a status, such as "done"


class Part(NamedTuple):
    name: str
    tool: str = ""
    duplicate: bool = False  # the same result is already in the context
    lazy: bool = False  # a definition that ctxpager would defer


class _Carried(NamedTuple):
    parts: Counter[Part]
    originals: list[str]  # the results of which it has the first copy
    results: int
    since: int  # the calls sent before it


class Contents:
    """Is shown the scenes of one trace, in order. Sizes are the script's."""

    def __init__(self, script: Script) -> None:
        self.called = {tool_call.tool for scene in script.scenes for tool_call in scene.reply.tool_calls}
        self._dialect = script.dialect
        self._tools_part = _UNRECORDED_PREAMBLE if script.assumed_tools else TOOLS
        self._messages: list[_Carried] = []
        self._history = Counter[Part]()
        self._originals: set[str] = set()
        self._tools: dict[str, str] = {}  # by the id of each call
        self._last: Scene | None = None
        self._preamble = Counter[Part]()
        self._deferral: Deferral | None = None
        self._sent = 0
        self.duplicates = 0
        self.times_sent = Counter[int]()  # results, by the number of calls that carried them

    def advance(self, scene: Scene, model: Model) -> tuple[Counter[Part], Counter[Part]]:
        """What the last call had sent too, or the preamble, and what is new."""
        last, self._last = self._last, scene
        goes_on = last is not None and scene.keep > len(self._messages)
        self.drop_after(scene.keep)
        if not last:
            self._deferral = decide(self._dialect, Request(scene.model, scene.tools, (), ()), _DEFERRING, Habits([]))
        if not last or (last.tools, last.system) != (scene.tools, scene.system):
            self._preamble = self._preamble_of(scene)
        old, new = self._preamble + self._history, Counter[Part]()
        for message in [last.reply, *scene.added] if last and goes_on else scene.added:
            new += self._carry(message, model, counted=scene.billed)
        self._history += new
        if scene.billed:
            self._sent += 1
        return old, new

    def drop_after(self, messages: int) -> None:
        while len(self._messages) > messages:
            carried = self._messages.pop()
            self._history -= carried.parts
            self._originals.difference_update(carried.originals)
            if carried.results and self._sent > carried.since:
                self.times_sent[self._sent - carried.since] += carried.results

    def _preamble_of(self, scene: Scene) -> Counter[Part]:
        parts = Counter[Part]()
        tools = [tool for tool in scene.tools if not tool.deferred]
        has_search = any(traits.tool(tool.tool).selects for tool in tools)
        for tool in tools:
            is_hidden = bool(self._deferral and self._deferral.hides(tool.tool))
            is_idle = traits.tool(tool.tool).seldom and tool.tool not in self.called
            parts[Part(self._tools_part, tool.tool, lazy=is_hidden or (has_search and is_idle))] += tool.tokens
        for block in scene.system:
            parts[Part(_UNRECORDED_PREAMBLE if block.text == UNRECORDED else "system prompt")] += block.tokens
        return parts

    def _carry(self, message: Message, model: Model, *, counted: bool) -> Counter[Part]:
        carried = _Carried(Counter(), [], len(message.results), self._sent)
        for block in message.blocks:
            part = self._part(block, message)
            if part.duplicate:
                if counted:
                    self.duplicates += 1
            elif block.kind is Kind.RESULT:
                carried.originals.append(block.text)
                self._originals.add(block.text)
            if model.keeps_thinking or block.kind is not Kind.THINKING:
                carried.parts[part] += block.tokens
        self._messages.append(carried)
        return carried.parts

    def _part(self, block: Block, message: Message) -> Part:
        match block.kind:
            case Kind.TOOL_CALL:
                self._tools[block.call_id] = block.tool
                return Part(INPUTS, block.tool)
            case Kind.RESULT:
                duplicate = len(block.text) >= _LEAST_DUPLICATE and not block.media and block.text in self._originals
                return Part(RESULTS, self._tools.get(block.call_id, ""), duplicate)
            case Kind.TEXT:
                return Part("not recorded, such as reminders" if block.text == UNRECORDED else _SAID[message.role])
        return Part({Kind.THINKING: "thinking", Kind.MEDIA: "images and documents"}.get(block.kind, "other blocks"))
