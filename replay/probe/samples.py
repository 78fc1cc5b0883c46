"""Choosing calls from captures. Each capture is put through the engine again, with its own config, for its views."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from random import Random
from typing import Self

from pager.core import traits
from pager.core.errors import UserError
from pager.core.history import Caller, Request
from pager.core.models import Model, Models
from pager.core.plain import Json
from pager.dialects import rawjson
from pager.dialects.base import Undecodable, Unpageable
from pager.dialects.messages import Messages
from pager.doctor.standin.client import no_such_tool
from pager.engine.accounts.step import Step
from pager.engine.engine import Engine
from pager.engine.state.branch import Branch
from pager.engine.state.volatile import VolatileRecords
from pager.home.config import Config
from pager.service.capture.format import Line, Unpacker
from policies.none import NoPaging
from replay.probe.bodies import answers_recall, runs_tools
from traces.formats import capture
from traces.records import NotATrace, objects, records

_SEED = 0


@dataclass(frozen=True)
class Sample:
    """A call at which pages were out."""

    line: Line
    model: Model
    caller: Caller
    body: Json  # as the client sent it
    dialect: Messages
    engine: Engine  # it knows the capture's plans, and makes no new collection

    @property
    def tokens(self) -> tuple[int, int]:
        """Of the full history and of the view, as they were recorded."""
        event = self.line.event
        view = event.usage.context if event.usage else 0
        return max(event.context_without, view), view

    def view(self) -> Json:
        request = self.dialect.decode(rawjson.dump(self.body), self.caller, None)
        step = self.engine.step(Branch(self.dialect), request, self.line.event.time)
        view: Json = rawjson.load(self.dialect.encode(step.request, step.tools, step.messages))
        return view

    def after(self, reply: list[Json]) -> Self:
        """The client's next request, if the model only calls our tools. Its view has the answers."""
        results = [no_such_tool(block) for block in reply if block["type"] == "tool_use"]
        added = [{"role": "assistant", "content": reply}, {"role": "user", "content": results}]
        body = self.body | {"messages": [*self.body["messages"], *added]}
        return replace(self, body=body)


class Sampler:
    def __init__(self, models: Models) -> None:
        self.eligible = 0
        self.skipped: list[str] = []
        self.warnings = Counter[str]()
        self._models = models
        self._dialect = Messages(models)

    def draw(self, files: Iterable[Path], wanted: int) -> list[Sample]:
        """Evenly from all the eligible calls. The order is random too, so a probe that stops early is still fair."""
        random, chosen = Random(_SEED), list[Sample]()
        for path in files:
            for sample in self._read(path):
                place = random.randrange(self.eligible + 1) if self.eligible >= wanted else self.eligible
                if place < wanted:
                    chosen[place : place + 1] = [sample]
                self.eligible += 1
        random.shuffle(chosen)
        return chosen

    def _read(self, path: Path) -> Iterator[Sample]:
        try:
            with path.open("rb") as file:
                rest = records(str(path), file, self.warnings)
                head = list(islice(rest, 10))
                if not any(map(capture.recognises, objects(head, Counter()))):
                    raise NotATrace(f"{path} is not a capture. Record one with `ctxpager run --capture DIR`.")
                unpacker = Unpacker()
                yield from self._samples(capture.lines(str(path), chain(head, rest), unpacker, self.warnings), unpacker)
        except OSError as error:
            self.skipped.append(f"Can't read {path}: {error.strerror}.")
        except NotATrace as error:
            self.skipped.append(str(error))
        except UserError as error:
            self.skipped.append(f"The config that {path} was captured with can't be used: {error}")

    def _samples(self, lines: Iterable[Line], unpacker: Unpacker) -> Iterator[Sample]:
        dialect, engine = self._dialect, partial(Engine, self._dialect, VolatileRecords(), models=self._models)
        engines: dict[str, tuple[Engine, Engine]] = {}
        branches: dict[Caller, tuple[Branch, Request]] = {}
        for line in lines:
            caller = traits.identify(line.headers)
            if not caller or line.dialect != dialect.name or line.event.untouched or line.event.path != "/v1/messages":
                continue
            try:
                if line.config not in engines:
                    config = Config.of(rawjson.load(unpacker.texts[line.config]))
                    options = config.options()
                    engines[line.config] = (
                        engine(config.make_policy(), options=options),
                        engine(NoPaging(), options=options),
                    )
                paging, frozen = engines[line.config]
                branch, earlier = branches.pop(caller, None) or (Branch(dialect), None)
                body = unpacker.body(line)
                request = dialect.decode(body, caller, earlier)
                step = paging.step(branch, request, line.event.time)
            except (KeyError, Undecodable, Unpageable):
                self.warnings["requests that can't be rebuilt skipped"] += 1
                continue
            branches[caller] = branch, request
            paging.settle(step, line.event.status, dialect.reply(line.response.encode(errors="replace")))
            if step.record.plan.out and request.is_main and line.event.status == 200 and line.event.usage:
                sample = Sample(line, step.model, caller, rawjson.load(body), dialect, frozen)
                if obstacle := _obstacle(sample, step):
                    self.warnings[f"calls left out, since {obstacle}"] += 1
                elif not answers_recall(sample.body):
                    yield sample


def _obstacle(sample: Sample, step: Step) -> str:
    if sample.model.assumed:
        return f"{step.request.model} has no price to keep the cap by (add one to prices.toml)"
    if sample.tokens[0] > sample.model.window:
        return "the full history is past the model's window"
    return "the API might run one of their tools" if runs_tools(sample.body) else ""
