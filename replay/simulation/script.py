"""A trace made ready to play: decoded, sized, and with what each reply needs. Any number of runs can share one."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Self, get_args

from pager.core.cache import FIVE_MINUTES, ONE_HOUR, Usage
from pager.core.errors import UserError, unknown
from pager.core.history import Block
from pager.core.models import Model, Models, Prices
from pager.core.plain import Json, Preamble
from pager.dialects import rawjson
from pager.dialects.base import Dialect
from pager.dialects.messages import Messages
from pager.dialects.messages.blocks import read_tool
from pager.dialects.messages.requests import client_runs_any
from replay.simulation.assumed_tools import Client, assume_tools
from replay.simulation.calibration import calibrate
from replay.simulation.needs import Reading, find_needs
from replay.simulation.preambles import mark_preambles
from replay.simulation.scene import Scene
from traces.trace import Trace

type Size = Callable[[Block], int]

_LIFETIMES = {"5m": FIVE_MINUTES, "1h": ONE_HOUR}


@dataclass(frozen=True, slots=True)
class Setting:
    """What to suppose of a trace."""

    model: str = ""  # as if it ran on this one
    reading: Reading = "default"
    auto_mode: bool | None = None  # for every call; None leaves each in its recorded mode
    lifetime: int = 0  # as if the client's markers asked for so many seconds
    client: Client | None = None  # as if today's Claude Code had run it in this way, with all of its tools

    @classmethod
    def of(
        cls, *, model: str | None, needs: Reading, auto_mode: bool | None, lifetime: str | None, client: Client | None
    ) -> Self:
        """From the user's words for it, where None stands for what was recorded. Raises `UserError` for a wrong one."""
        if needs not in get_args(Reading.__value__):
            raise unknown("reading of needs", needs, get_args(Reading.__value__))
        if auto_mode not in (None, True, False):
            raise UserError(f"`auto_mode` is {auto_mode!r}. Give True, False, or None for the recorded mode.")
        if lifetime is not None and lifetime not in _LIFETIMES:
            raise unknown("lifetime", lifetime, _LIFETIMES)
        if client is not None and client not in get_args(Client.__value__):
            raise unknown("client", client, get_args(Client.__value__))
        return cls(model or "", needs, auto_mode, _LIFETIMES[lifetime] if lifetime else 0, client)

    @property
    def changes_the_bill(self) -> bool:
        """Even without paging, so that the recorded usage is no longer its bill."""
        return bool(self.model or self.lifetime or self.client)


@dataclass(slots=True)
class Script:
    scenes: list[Scene]
    dialect: Dialect
    models: Models
    setting: Setting
    scale: float  # billed tokens for each of the script's
    needs_lost: int = 0  # replies that needed something which only the history before a compaction had
    assumed_tools: tuple[str, ...] = ()  # the names of those that stand in for tools which the trace doesn't record

    def cost(self, model: Model, usage: Usage) -> tuple[float, ...]:
        """In dollars, by the fields of `usage`."""
        return _costs(model.prices_at(round(usage.context * self.scale)), usage, self.scale)

    def pass_costs(self, scene: Scene) -> Iterator[tuple[float, ...]]:
        """The same for each further pass of the server. One on an unknown model has the prices of the call's."""
        for name, usage in scene.further:
            model = self.models[scene.model if self.models[name].assumed else name]
            yield _costs(model.prices_at(usage.context), usage, 1)


def prepare(
    trace: Trace, models: Models, setting: Setting, repeated: Collection[str] = (), size: Size | None = None
) -> Script:
    """`repeated` holds the ids of calls that were billed in another trace. `size` replaces the quick estimate."""
    script = prepare_unpaged(trace, models, setting, repeated, size)
    script.needs_lost = find_needs(script.scenes, setting.reading)
    return script


def prepare_unpaged(
    trace: Trace, models: Models, setting: Setting, repeated: Collection[str] = (), size: Size | None = None
) -> Script:
    """The same without the needs, which take most of the time to find and matter only once pages leave."""
    dialect, models = Messages(models), models.assuming(trace.provider)
    scenes = list(_scenes(trace, dialect, models, setting))
    if size:
        for block in {block for scene in scenes for block in scene.blocks()}:
            block.tokens = size(block)
    scale = calibrate(scenes, trace, [models[call.model] for call in trace.calls], dialect)
    assumed = assume_tools(scenes, trace, scale, dialect, setting.client)
    mark_preambles(scenes, dialect, for_an_hour=not setting.lifetime and _mixes_lifetimes(trace))
    for scene, call in zip(scenes, trace.calls, strict=True):
        scene.billed = call.id not in repeated
    return Script(scenes, dialect, models, setting, scale, assumed_tools=assumed)


def _mixes_lifetimes(trace: Trace) -> bool:
    """Whether a call wrote for both: the client then gives its preamble the hour, and its messages five minutes."""
    return any(call.usage and call.usage.write_1h and call.usage.write_5m for call in trace.calls)


def _costs(prices: Prices, usage: Usage, scale: float) -> tuple[float, ...]:
    return (
        usage.uncached * prices.input * scale / 1e6,
        usage.read * prices.read * scale / 1e6,
        usage.write_5m * prices.write_5m * scale / 1e6,
        usage.write_1h * prices.write_1h * scale / 1e6,
        usage.output * prices.output * scale / 1e6,
    )


def _scenes(trace: Trace, dialect: Dialect, models: Models, setting: Setting) -> Iterator[Scene]:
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
        model = setting.model or call.model
        yield Scene(
            call.time,
            model,
            models[model].cache_seconds or setting.lifetime or call.ttl,
            tools,
            system,
            call.keep,
            added,
            reply,
            call.compacted,
            recorded_ttl=models[call.model].cache_seconds or call.ttl,
            auto_mode=bool(call.auto_mode) if setting.auto_mode is None else setting.auto_mode,
            further=call.further,
            pageable=not trace.whole_requests or client_runs_any(tools),
        )
