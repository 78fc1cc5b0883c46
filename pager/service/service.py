"""One request, from its bytes to the view's, and from its response to its event."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import structlog
from msgspec import structs

from pager.core import traits
from pager.core.events import Event
from pager.core.history import Caller, Purpose, Request
from pager.core.quotas import is_subscription
from pager.dialects.base import Reply, Undecodable, Unpageable
from pager.dialects.compression import decompress
from pager.dialects.known import DIALECTS, Dialects
from pager.dialects.limits import HARMLESS, MAX_NAME, check_structure
from pager.dialects.providers.envelopes import envelope_of
from pager.dialects.providers.frames import has_botocore
from pager.dialects.providers.table import PROVIDERS, Provider
from pager.engine.accounts.step import Step
from pager.engine.engine import Engine, Stray
from pager.engine.plan.wording import RECALL
from pager.engine.state.forecast import Forecast
from pager.engine.state.lineage import NewerPlan
from pager.engine.state.records import Undecided, Unreadable
from pager.home.aliases import learn_alias, read_aliases
from pager.home.config import Config
from pager.home.folder import users_folder
from pager.home.prices import users_models
from pager.memory.project import ProjectMemory
from pager.search.tools.eager import EagerFinder, installed_model
from pager.service import outage, shadow
from pager.service.account import Account
from pager.service.branches import Branches, Cached, Key, Last
from pager.service.capture.writer import Capture, Passed
from pager.service.event_fields import tell_expiries, tell_fast_mode, tell_outcome, tell_step, tell_usage
from pager.service.garbage import sparing_collector
from pager.service.presumptions import Presumptions
from pager.service.team import Team
from pager.service.transit import Transit
from pager.service.watchdog import Watched
from pager.store.opening import open_for_proxy
from pager.store.store import Store
from policies import Policy

CLOCK_HEADER = "x-replay-time"
_NEWER = "a newer ctxpager has paged this conversation"

log = structlog.get_logger()


class Service:
    """Pages requests for a proxy, from their bytes to their events.

    Threads may share it. `report` is told of each request when its response has passed.
    """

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
        store_url: str = "",
    ) -> None:
        self._config = config = config or Config()
        self._home = home
        self._in_shadow = in_shadow
        self._report = report
        self._folder = folder
        self._replay_clock = replay_clock
        self._models = users_models(home)
        self._branches = Branches()
        self._captures = capture
        self._policy = Watched(policy or config.make_policy())
        self._finder = EagerFinder(installed_model)
        self._storage = open_for_proxy(home, store_url)
        self.team = Team(self._storage)
        self._accounts: dict[str, Account] = {}
        self._opening = threading.Lock()
        self.store, self.memory = self._account("").store, self._account("").memory  # those of no named user

    def wants(self, method: str, path: str) -> bool:
        """Whether this is a request that some dialect pages."""
        return method == "POST" and bool(DIALECTS.serving(path))

    def begin(
        self,
        path: str,
        headers: Mapping[str, str],
        body: bytes,
        upstream: str = "",
        provider: Provider | None = None,
        obstacle: str = "",
        user: str = "",
    ) -> Transit:
        """Decide what goes upstream for a request that it `wants`. Header names are in lower case. It never raises.

        `provider` is needed where the path does not tell it. `obstacle` says why no other body could be sent.
        """
        started = time.perf_counter()
        served = self._account(user).dialects.serving(path)
        assert served
        dialect, endpoint = served
        counting = dialect.paths[endpoint] is Purpose.COUNT
        # Not the path as it came: a gateway's prefix may have a credential.
        transit = Transit(dialect, Event(self._now(headers), endpoint, user=user, counting=counting), self._settle)
        event = transit.event
        event.subscription = is_subscription(headers)
        envelope = envelope_of(path)
        transit.provider = PROVIDERS[envelope.provider] if envelope else provider
        if envelope and envelope.model:
            event.model = (envelope.model_prefix + envelope.model)[:MAX_NAME]
        if transit.provider and transit.provider.has_frames and not has_botocore():
            obstacle = f"{transit.provider.title} needs botocore. Install the extra ctxpager[aws]"
        transit.captured = (headers, body) if self._captures else None
        try:
            if not (caller := traits.identify(headers, dialect.paths[endpoint])):
                raise Unpageable("the client is not known to survive a call to the recall tool")
            event.session = caller.session
            if obstacle:
                event.failures.append(f"a request was not paged, because {obstacle}")
                raise Unpageable(obstacle)
            caller = replace(caller, folder=self._folder, upstream=upstream)
            if envelope:
                caller = replace(caller, model=envelope.model, model_prefix=envelope.model_prefix)
            self._render(transit, caller, headers, decompress(body, headers.get("content-encoding", "")))
        except Unpageable as reason:
            event.untouched = str(reason)
        except Undecodable as reason:
            event.untouched = f"the body can't be read: {reason}"
            event.failures.append(f"a request went on as it came, because {reason}")
        except Unreadable as reason:
            transit.refuse(f"{reason}, and this replica does not know the conversation's plan")
        except NewerPlan:
            if self._storage.is_shared:  # replicas are upgraded one by one, so the retry may reach a newer one
                transit.refuse(f"{_NEWER}. Upgrade this replica")
            else:
                event.untouched = _NEWER
                event.failures.append(f"{_NEWER}: upgrade to go on paging it")
        except Exception:
            log.exception("no view could be rendered")
            event.untouched = "an internal error"
            event.failures.append("an internal error made a request go on as it came; see the log")
        event.added_ms = round((time.perf_counter() - started) * 1000, 2)
        return transit

    def close(self) -> None:
        """Write all that is still waiting, and close the store."""
        self.team.close()
        for account in list(self._accounts.values()):
            account.close()
        self._storage.close()
        self._finder.close()

    def _account(self, user: str) -> Account:
        with self._opening:
            if user not in self._accounts:
                self._accounts[user] = self._open_account(user)
            return self._accounts[user]

    def _open_account(self, user: str) -> Account:
        """It never fails, since it writes nothing yet."""
        config, in_shadow = self._config, self._in_shadow
        # Two users may each have a deployment of the same name, with different models behind them.
        own_models = self._models.with_aliases(read_aliases(users_folder(self._home, user)))
        dialects = Dialects(own_models)
        models = {dialect: own_models.assuming(dialect.provider) for dialect in dialects.all}
        store = Store(self._home, config.store, user, self._storage)
        records = shadow.ShadowRecords() if in_shadow else store
        peers = partial(self.team.peers_of, user)
        memory = ProjectMemory(store.storage, dialects.named, peers, recalls=config.memory.project_recall)
        engine = partial(Engine, in_shadow=in_shadow, finder=self._finder, memory=None if in_shadow else memory)
        engines = {each: engine(each, records, self._policy, own, config.options()) for each, own in models.items()}
        capture = Capture(users_folder(self._captures, user), config) if self._captures else None
        return Account(store, memory, dialects, models, engines, Presumptions(records), capture)

    def _render(self, transit: Transit, caller: Caller, headers: Mapping[str, str], body: bytes) -> None:
        client = traits.client_of(headers)
        event, dialect, account = transit.event, transit.dialect, self._account(transit.event.user)
        engine, key = account.engines[dialect], Key(event.user, caller.session, caller.agent, dialect.name)
        with self._branches.using(key, dialect) as cached, sparing_collector(len(body) - cached.size):
            if len(body) > cached.size + HARMLESS:
                check_structure(body)
            request = dialect.decode(body, caller, cached.request)
            event.model = request.model
            if client and client.unknown_tool == "renames" and all(tool.tool != RECALL for tool in request.tools):
                raise Unpageable(f"{client.name} was not given ctxpager's MCP server, and could not recall without it")
            try:
                step = self._step(account, transit, cached, request)
            except Stray:
                if not self._in_shadow and (tools := engine.clients_own_tools(request)) != list(request.tools):
                    transit.body = dialect.encode(request, tools, [link.message for link in request.history])
                raise
            except (Unpageable, NewerPlan, Unreadable):
                raise
            except Exception:
                log.exception("the engine failed")
                cached.request = None
                step = engine.inherited_step(request, event.time)
                step.failures.append("an internal error kept the plan from changing; see the log")
            else:
                cached.request, cached.size = request, len(body)
                if request.is_main:
                    cached.last = transit.last = Last(step)
        transit.step = step
        # With no edit the body keeps its very bytes, unless it has the tools of our own MCP server.
        if not self._in_shadow and (step.edits or step.tools != list(request.tools)):
            transit.body = dialect.encode(step.request, step.tools, step.messages)
        tell_step(event, step, in_shadow=self._in_shadow, in_outage=transit.is_in_outage)

    def _step(self, account: Account, transit: Transit, cached: Cached, request: Request) -> Step:
        dialect, now, store = transit.dialect, transit.event.time, account.store
        try:
            with store.doing_without() if self._in_shadow else nullcontext():
                if transit.provider:
                    account.presumptions.enter(transit.provider, request, account.models[dialect][request.model], now)
                off = store.look()
                cached.catch_up(store, dialect)
                return account.engines[dialect].step(cached.branch, request, now, off)
        except Undecided:
            cached.last = None
            raise
        except Unreadable:
            if not outage.knows_plan(cached.last, request):
                raise
        transit.is_in_outage = True
        return outage.step_from_memory(account.engines[dialect], store, cached, request, now)

    def _settle(self, transit: Transit) -> bool:
        account = self._account(transit.event.user)
        with account.store.doing_without():
            retry = self._learn_from(transit, account)
        if last := transit.last:
            last.settled = account.store.noted(last.step.conversation.id, last.step.upstream.key)
            last.was_answered = transit.event.status == 200
        account.store.publish()
        self._report(transit.event)
        return retry

    def _learn_from(self, transit: Transit, account: Account) -> bool:
        event, reply, retry, engine = transit.event, transit.reply(), False, account.engines[transit.dialect]
        models = account.models[transit.dialect]
        sent = transit.step and (transit.step.forecast_without if self._in_shadow else transit.step.forecast)
        if sent:
            reply = _as_billed(reply, sent)
        tell_usage(event, reply, models)
        if transit.step and sent:
            tell_expiries(event, transit.step, sent)
        unpaged = reply.usage
        event.failures += account.capture.failures() if account.capture else []
        if transit.step and self._in_shadow:
            event.shadow = shadow.estimate(engine, transit.step, reply, event.cost)
        elif transit.step:
            outcome = engine.settle(transit.step, event.status, reply)
            tell_outcome(event, transit.step, outcome, account.store.failures())
            retry, unpaged = outcome.retry, outcome.unpaged
            if transit.step.request.is_main and event.status == 200:
                account.memory.note(transit.dialect, transit.step, None if reply.tools else transit.answer)
            elif transit.step.request.caller.purpose is Purpose.SUMMARY and event.status == 200:
                engine.note_summary(transit.step, transit.answer())
        if reply.fast:
            tell_fast_mode(event, reply, models)
        if transit.provider and event.model and reply.model:
            learn_alias(users_folder(self._home, event.user), models, event.model, reply.model)
        account.store.note(structs.replace(event, conversation="") if self._in_shadow else event)
        if account.capture and transit.captured:
            response = bytes(transit.response), transit.encoding
            passed = Passed(transit.dialect, *transit.captured, transit.body, *response, event, unpaged)
            provider = transit.provider.name if transit.provider else ""
            account.capture.add(replace(passed, provider=provider, secrets=transit.secrets))
        return retry

    def _now(self, headers: Mapping[str, str]) -> float:
        try:
            recorded = float(headers[CLOCK_HEADER]) if self._replay_clock else math.nan
        except (KeyError, ValueError):
            recorded = math.nan
        return recorded if math.isfinite(recorded) else time.time()


def _as_billed(reply: Reply, sent: Forecast) -> Reply:
    """The reply, with what its usage leaves out or counts twice mended by what we know of the request."""
    if not (usage := reply.usage):
        return reply
    if not reply.looped and sent.counts_hits_twice(usage):
        usage = usage.with_cached_apart()
    return replace(reply, usage=sent.with_lifetimes(usage) if reply.unsplit else usage)
