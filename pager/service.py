"""The engine with its store, its clock and its bytes: all that a proxy needs, and nothing of how it is connected."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import structlog
from msgspec import structs

from pager import shadow, traits
from pager.capture.writer import Capture, Passed
from pager.config import Config
from pager.dialects.base import Dialect, Reply, Undecodable, Unpageable
from pager.dialects.compression import decompress
from pager.dialects.known import Dialects
from pager.dialects.limits import HARMLESS, MAX_BODY, check_structure
from pager.engine.branch import Branch
from pager.engine.engine import Engine
from pager.engine.lineage import NewerPlan
from pager.engine.step import Step
from pager.engine.wording import RECALL
from pager.events import Event
from pager.history import Caller, Purpose
from pager.lanes import Lane, Lanes
from pager.memory.project import ProjectMemory
from pager.models import users_models
from pager.quotas import is_subscription, quotas
from pager.store import Store
from pager.switch import switched_off
from pager.tools.finder import EagerFinder, installed_model
from pager.watchdog import Watched
from policies import Policy

CLOCK_HEADER = "x-replay-time"
_OUTGROWING = (
    "this conversation's history is near or past the model's window: "
    "before you resume it without ctxpager, run /compact in it with ctxpager"
)
_OFF = "paging is switched off; `ctxpager on` starts it again"
_PAUSED = "the circuit breaker has paused this conversation's collections for a while, because {}"

log = structlog.get_logger()


class Transit:
    """One request on its way, from before it is forwarded until its response has passed."""

    def __init__(self, dialect: Dialect, event: Event, settle: Callable[["Transit"], bool]) -> None:
        self.dialect = dialect
        self.event = event
        self.body: bytes | None = None  # what to forward instead; None to forward it as it came
        self.step: Step | None = None
        self.captured: tuple[Mapping[str, str], bytes] | None = None  # the headers and body, kept only for a capture
        self._settle = settle
        self.encoding = ""
        self.response = bytearray()

    def respond(self, status: int, headers: Mapping[str, str]) -> None:
        self.event.status, self.event.quotas = status, quotas(headers)
        self.event.subscription |= is_subscription(headers)
        self.encoding = headers.get("content-encoding", "")

    def feed(self, chunk: bytes) -> None:
        if len(self.response) < MAX_BODY:
            self.response += chunk

    def finish(self) -> bool:
        """Returns whether the client should be told to retry."""
        return self._settle(self)

    def answer(self) -> str:
        try:
            return self.dialect.answer(decompress(bytes(self.response), self.encoding))
        except Undecodable:
            return ""

    def reply(self) -> Reply:
        try:
            return self.dialect.reply(decompress(bytes(self.response), self.encoding))
        except Undecodable:
            return Reply()


class Service:
    """Threads may share it. `report` is told of each request when its response has passed."""

    def __init__(
        self,
        home: Path,
        report: Callable[[Event], None],
        config: Config | None = None,
        *,
        replay_clock: bool = False,
        policy: Policy | None = None,
        capture: Path | None = None,
        folder: str = "",
        in_shadow: bool = False,
    ) -> None:
        config = config or Config()
        self._home = home
        self._in_shadow = in_shadow
        self._report = report
        self._folder = folder
        self._replay_clock = replay_clock
        models = users_models(home)
        self._dialects = Dialects(models)
        self._models = {dialect: models.assuming(dialect.provider) for dialect in self._dialects.all}
        self._lanes = Lanes()
        self.store = Store(home, config.store)
        self._capture = Capture(capture, config) if capture else None
        watched = Watched(policy or config.make_policy())
        self._finder = EagerFinder(installed_model)
        records = shadow.ShadowRecords() if in_shadow else self.store
        self.memory = ProjectMemory(self.store.database, self._dialects.named, recalls=config.memory.project_recall)
        memory = None if in_shadow else self.memory
        self._engines = {
            dialect: Engine(dialect, records, watched, own, config.options(), finder=self._finder, memory=memory)
            for dialect, own in self._models.items()
        }

    def wants(self, method: str, path: str) -> bool:
        return method == "POST" and bool(self._dialects.serving(path))

    def begin(self, path: str, headers: Mapping[str, str], body: bytes) -> Transit:
        """For a request that it `wants`. Header names are in lower case. It never raises."""
        started = time.perf_counter()
        served = self._dialects.serving(path)
        assert served
        dialect, endpoint = served
        # Not the path as it came: a gateway's prefix may hold a credential.
        counting = dialect.paths[endpoint] is Purpose.COUNT
        transit = Transit(dialect, Event(self._now(headers), endpoint, counting=counting), self._settle)
        event = transit.event
        event.subscription = is_subscription(headers)
        transit.captured = (headers, body) if self._capture else None
        try:
            if not (caller := traits.identify(headers, dialect.paths[endpoint])):
                raise Unpageable("the client is not known to survive a call to the recall tool")
            event.session = caller.session
            self._render(
                transit, caller, traits.client_of(headers), decompress(body, headers.get("content-encoding", ""))
            )
        except Unpageable as reason:
            event.untouched = str(reason)
        except Undecodable as reason:
            event.untouched = f"the body can't be read: {reason}"
            event.failures.append(f"a request went on as it came, because {reason}")
        except NewerPlan:
            event.untouched = "a newer ctxpager has paged this conversation"
            event.failures.append(f"{event.untouched}: upgrade to go on paging it")
        except Exception:
            log.exception("no view could be rendered")
            event.untouched = "an internal error"
            event.failures.append("an internal error made a request go on as it came; see the log")
        event.added_ms = round((time.perf_counter() - started) * 1000, 2)
        return transit

    def close(self) -> None:
        self.memory.close()
        self.store.close()
        self._finder.close()
        if self._capture:
            self._capture.close()

    def _render(self, transit: Transit, caller: Caller, client: traits.Client | None, body: bytes) -> None:
        event, dialect, engine = transit.event, transit.dialect, self._engines[transit.dialect]
        with self._lanes.using((caller.session, caller.agent, dialect.name), dialect) as lane:
            if len(body) > lane.size + HARMLESS:
                check_structure(body)
            request = dialect.decode(body, replace(caller, folder=self._folder), lane.request)
            event.model = request.model
            if client and client.unknown_tool == "renames" and all(tool.tool != RECALL for tool in request.tools):
                raise Unpageable(f"{client.name} was not given ctxpager's MCP server, and could not recall without it")
            self._catch_up(lane, dialect)
            try:
                step = engine.step(lane.branch, request, event.time, switched_off(self._home))
            except (Unpageable, NewerPlan):
                raise
            except Exception:
                log.exception("the engine failed")
                lane.request = None
                step = engine.frozen_step(request, event.time)
                step.failures.append("an internal error kept the plan from changing; see the log")
            else:
                lane.request, lane.size = request, len(body)
                lane.step = step if request.is_main else lane.step
        transit.step = step
        if not self._in_shadow:
            transit.body = dialect.encode(step.request, step.tools, step.messages)
        event.conversation, event.call = step.record.head.conversation, request.history[-1].replies + 1
        event.head, event.plan = request.history[-1].head.hex(), step.record.plan.id.hex()
        event.collection, event.pages_out, event.faults = step.collection, step.pages_out, step.faults
        event.main = request.is_main and not caller.agent
        event.failures += step.failures
        if step.is_outgrowing and not caller.agent and not self._in_shadow:
            event.warnings.append(_OUTGROWING)
        if step.off:
            event.paused = "user"
            event.warnings.append(_OFF)
        elif step.conversation.breaker.is_open(event.time):
            event.paused = "breaker"
            event.warnings.append(_PAUSED.format(step.conversation.breaker.reason))

    def _catch_up(self, lane: Lane, dialect: Dialect) -> None:
        """A store that was deleted gets back the plan that we remember: to lose it would undo our edits.

        One that was rewritten is asked for the plan again, because `forget` may have ended it.
        """
        step = lane.step
        is_missing = step and not self.store.head(step.record.keys[0])  # a read is what notices a deletion
        if step and is_missing and lane.losses < self.store.database.losses:
            self.store.note(step.conversation)
            self.store.note(step.record)
        if lane.generation != self.store.database.number:
            lane.branch = Branch(dialect)
        lane.losses, lane.generation = self.store.database.losses, self.store.database.number

    def _settle(self, transit: Transit) -> bool:
        event, reply, retry = transit.event, transit.reply(), False
        model = self._models[transit.dialect][event.model or reply.model]
        if reply.usage:
            event.usage, event.assumed_prices = reply.usage, model.assumed
            event.cost = event.cost_without = model.cost(reply.usage)
            event.context_without = reply.usage.context
        unpaged = reply.usage
        event.failures += self._capture.failures() if self._capture else []
        if transit.step and self._in_shadow:
            event.shadow = shadow.estimate(self._engines[transit.dialect], transit.step, reply)
        elif transit.step:
            outcome = self._engines[transit.dialect].settle(transit.step, event.status, reply)
            event.cost_without, event.context_without = outcome.cost_without, outcome.context_without
            event.failures += [failure for failure in (outcome.failure, *self.store.failures()) if failure]
            event.failures = list(dict.fromkeys(event.failures))
            retry, unpaged, event.tripped = outcome.retry, outcome.unpaged, bool(outcome.tripped)
            event.warnings += [_PAUSED.format(outcome.tripped)] * event.tripped
            if transit.step.request.is_main and event.status == 200:
                self.memory.note(transit.dialect, transit.step, None if reply.tools else transit.answer)
            event.collection_price, event.tokens_out = transit.step.collection_effect(reply.usage)
        self.store.note(structs.replace(event, conversation="") if self._in_shadow else event)
        if self._capture and transit.captured:
            response = bytes(transit.response), transit.encoding
            self._capture.add(Passed(transit.dialect, *transit.captured, transit.body, *response, event, unpaged))
        self._report(event)
        return retry

    def _now(self, headers: Mapping[str, str]) -> float:
        try:
            recorded = float(headers[CLOCK_HEADER]) if self._replay_clock else math.nan
        except (KeyError, ValueError):
            recorded = math.nan
        return recorded if math.isfinite(recorded) else time.time()
