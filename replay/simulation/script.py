"""A trace made ready to play: decoded, sized, and with what each reply needs. Any number of runs can share one."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from pager.cache import Usage
from pager.dialects import rawjson
from pager.dialects.base import Dialect
from pager.dialects.messages import Messages
from pager.dialects.messages.blocks import read_tool
from pager.history import Block
from pager.models import Model, Models
from replay.simulation.calibration import calibrate
from replay.simulation.needs import Reading, find_needs
from replay.simulation.scene import Scene
from traces.trace import Json, Preamble, Trace

type Size = Callable[[Block], int]


@dataclass(frozen=True, slots=True)
class Setting:
    """What to suppose of a trace."""

    model: str = ""  # as if it ran on this one
    reading: Reading = "default"
    auto_mode: bool = False


@dataclass(slots=True)
class Script:
    scenes: list[Scene]
    dialect: Dialect
    models: Models
    setting: Setting
    scale: float  # billed tokens for each of the script's
    needs_lost: int  # replies that needed something which only the history before a compaction had

    def cost(self, model: Model, usage: Usage) -> tuple[float, ...]:
        """In dollars, by the fields of `usage`."""
        prices, scale = model.prices_at(round(usage.context * self.scale)), self.scale / 1e6
        return (
            usage.uncached * prices.input * scale,
            usage.read * prices.read * scale,
            usage.write_5m * prices.write_5m * scale,
            usage.write_1h * prices.write_1h * scale,
            usage.output * prices.output * scale,
        )


def prepare(
    trace: Trace, models: Models, setting: Setting, repeated: Collection[str] = (), size: Size | None = None
) -> Script:
    """`repeated` holds the ids of calls that were billed in another trace. `size` replaces the quick estimate."""
    dialect, models = Messages(models), models.assuming(trace.provider)
    scenes = list(_scenes(trace, dialect, setting.model))
    for scene in scenes:
        scene.ttl = models[scene.model].cache_seconds or scene.ttl
    if size:
        for block in {block for scene in scenes for block in scene.blocks()}:
            block.tokens = size(block)
    scale = calibrate(scenes, [call.usage for call in trace.calls], [models[c.model] for c in trace.calls], dialect)
    for scene, call in zip(scenes, trace.calls, strict=True):
        scene.billed = call.id not in repeated
    return Script(scenes, dialect, models, setting, scale, find_needs(scenes, setting.reading))


def _scenes(trace: Trace, dialect: Dialect, model: str) -> Iterator[Scene]:
    def blocks(content: list[Json]) -> tuple[Block, ...]:
        return tuple([dialect.block(rawjson.dump(block)) for block in content])

    preamble: Preamble | None = None
    tools: tuple[Block, ...] = ()
    system: tuple[Block, ...] = ()
    for call in trace.calls:
        if call.preamble and call.preamble is not preamble:
            preamble = call.preamble
            tools, system = tuple([read_tool(rawjson.dump(tool)) for tool in preamble.tools]), blocks(preamble.system)
        added = [dialect.message(message["role"], blocks(message["content"])) for message in call.added]
        reply = dialect.message("assistant", blocks(call.reply))
        yield Scene(call.time, model or call.model, call.ttl, tools, system, call.keep, added, reply, call.compacted)
