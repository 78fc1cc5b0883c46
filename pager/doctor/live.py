"""`doctor --live`: the canary and the experiments on the real API.

With a key we can send any request, so every assumption is tested. A subscription or a provider is reached only through
the user's own Claude Code, where we see no more than one short conversation shows.
"""

import os
import shutil
import time
import uuid
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from pager.core.cache import Usage
from pager.core.errors import UserError
from pager.core.events import Event
from pager.core.formatting import dollars
from pager.core.model_names import plain_name
from pager.core.models import Model, Models, bundled_models
from pager.core.plain import Json
from pager.core.traits import OPT_IN_HEADER
from pager.doctor import canary, checks, records, senders
from pager.doctor.experiments import forms
from pager.doctor.experiments.assumptions import MASK, SHARED_PREFIX, assumptions
from pager.doctor.experiments.bench import Bench, Untested, least_cached
from pager.doctor.experiments.observations import Observation, observe, observed_in_use
from pager.doctor.finding import Finding
from pager.doctor.report import LiveReport, row_of
from pager.doctor.scratch import Cloud, scratch_proxy
from pager.engine.state.upstreams import Upstream
from pager.home.config import FILE_NAME
from pager.home.prices import users_models
from pager.home.store_url import store_url
from pager.launch.agents import CLAUDE_CODE
from pager.launch.launcher import can_use_https
from pager.launch.providers import ChosenProviders
from pager.proxy.routes import Endpoint, is_public_api

_HEADROOM = 3  # times their estimate that the experiments may cost: a miss is dearer than a hit, and is tried twice
# About what each part is billed, besides the experiments.
_CANARY_BY_KEY = Usage(read=3000, write_5m=3000, output=600)
_CANARY_BY_CLAUDE = Usage(read=50_000, write_1h=12_000, output=1200)
_COLD_START = Usage(write_1h=25_000, output=50)


class LiveCheck:
    """One run against one model at one upstream. Nothing is sent before `run`."""

    def __init__(self, home: Path, upstream: str, cloud: Cloud | None, model: str | None, *, may_wait: bool) -> None:
        """Raises `UserError` if there is no way to the API."""
        self._home, self._upstream, self._cloud, self._may_wait = home, upstream, cloud, may_wait
        self._address = str(Endpoint.parse(upstream, "The upstream"))
        self._providers = cloud.providers if cloud else ChosenProviders.of(CLAUDE_CODE, (), os.environ)
        self._https = can_use_https(CLAUDE_CODE, os.environ, self._providers)
        self._claude = shutil.which("claude") or ""
        self._by_key = not cloud and senders.has_key() and senders.has_sdk()
        if cloud and not self._claude:
            raise UserError("Through a provider, --live needs Claude Code. Install it.")
        if not (self._by_key or self._claude):
            raise UserError(
                "--live needs Claude Code, or ANTHROPIC_API_KEY and the extra ctxpager[api]. Install either."
            )
        self._store = store_url(None, home / FILE_NAME)
        # The agent knows what a provider calls its models.
        self._name = model or (
            "sonnet" if cloud else records.last_model(home, self._address, self._store) or canary.MODEL
        )
        self._models = users_models(home)
        self._model = _model_meant(self._models, self._name)
        self._events: list[Event] = []

    @property
    def question(self) -> str:
        """What the user must agree to, with its price."""
        title = _title(self._model)
        if self._by_key:
            what = f"Send about 50 small requests to {title} with your key"
            what += ", and run `claude -p` once" if not self._why_no_cold_start else ""
            what += ", with a wait of 7 minutes" if self._may_wait else ""
            own = Usage(write_5m=2 * least_cached(self._model))
            usage = self._experiments_usage + _CANARY_BY_KEY + own
        else:
            what = f"Run `claude -p` for about nine small requests to {title} on your account"
            usage = _CANARY_BY_CLAUDE
        if not self._why_no_cold_start:
            usage += _COLD_START
        if self._model.assumed:
            return f"{what}? Its prices are unknown. That takes about {round(usage.context, -3):,} tokens of input."
        cost = self._model.prices.cost(usage)
        price = f"That costs about {_cents(cost)} at list prices"
        if not self._by_key:
            return f"{what}? {price}."
        most = cost + (_HEADROOM - 1) * self._model.prices.cost(self._experiments_usage)
        return f"{what}? {price}, and up to {_cents(most)} where the upstream differs."

    def run(self) -> tuple[list[Finding], LiveReport]:
        """Send it all, and keep what was observed."""
        findings, observations, record = self._with_key() if self._by_key else self._with_claude()
        observations.append(self._cold_start())
        if record and any(each.observed is not None for each in observations):
            findings.append(checks.examine("record", lambda: self._keep(record, observations)))
        order = [each.name for each in assumptions(self._model)]
        observations.sort(key=lambda each: order.index(each.assumption.name))
        return findings, LiveReport(
            model=_title(self._model),
            upstream=self._kind_of_upstream,
            through="key" if self._by_key else "claude",
            cost=None if self._model.assumed else round(self._spent, 4),
            assumptions=list(map(row_of, observations)),
        )

    def _with_key(self) -> tuple[list[Finding], list[Observation], Upstream | None]:
        """The canary comes last, to show that paging works with what was observed."""
        record, page = Upstream(self._address, self._name), canary.Canary(least_cached(self._model))
        budget = _HEADROOM * self._model.prices.cost(self._experiments_usage)
        replies, error = [], ""

        def reply_to(request: Json) -> list[Json]:
            # The attribution block is Claude Code's own.
            request |= {"stream": False, "max_tokens": forms.LONG_REPLY, "system": request["system"][1:]}
            del request["thinking"]
            return paged.ask(request | forms.thinking_setting(bench)).content

        with scratch_proxy(self._upstream) as proxy:
            with senders.through_sdk(proxy.url) as send:  # the proxy leaves an unknown client's requests as they are
                bench = Bench(send, self._name, self._model, budget, time.sleep)
                observations = list(observe(bench, assumptions(self._model), may_wait=self._may_wait))
            records.keep(proxy.settings.home, record, observations, time.time())
            with senders.through_sdk(proxy.url, {OPT_IN_HEADER: str(uuid.uuid4())}) as send:
                paged = Bench(send, self._name, self._model, budget, time.sleep)
                try:
                    replies = page.ask(self._name, reply_to)
                except Untested as failure:
                    error = str(failure)
        self._events += proxy.events
        return list(page.judge(replies, proxy.events, error)), observations, record

    def _with_claude(self) -> tuple[list[Finding], list[Observation], Upstream | None]:
        page, replies, error, session = canary.Canary(), [], "", str(uuid.uuid4())
        flags = CLAUDE_CODE.with_recall([self._claude, "--tools=Read", "--max-turns=8"])[1:]
        reading = f"Read {', '.join(page.files)}, with one call in each reply. Then say only: done."
        with scratch_proxy(self._upstream, https=self._https, cloud=self._cloud) as proxy:
            claude = senders.Claude(self._claude, self._name, proxy, self._providers)
            for name, text in page.files.items():
                (claude.folder / name).write_text(text)
            try:
                claude.turn(reading, [*flags, "--session-id", session])
                replies = claude.turn(canary.QUESTION, [*flags, "--resume", session])
            except Untested as failure:
                error = str(failure)
            proxy.stop()
            learnt = records.first_known(proxy.settings.home, self._upstreams_in(proxy.events))
        self._events += proxy.events
        findings = list(page.judge(replies, proxy.events, error))
        if not learnt:
            return findings, self._seen_in_use(Upstream("", ""), proxy.events), None
        self._model = self._models[learnt.model]
        # It has the provider's presumptions, which a proxy enters only where nothing is known yet.
        first = replace(learnt, preambles={}, preambles_without={})
        return findings, self._seen_in_use(learnt, proxy.events), first

    def _seen_in_use(self, learnt: Upstream, events: Sequence[Event]) -> list[Observation]:
        presumed = [lack.quirk for provider in self._providers.providers for lack in provider.lacks]
        observations = []
        for assumption in assumptions(self._model):
            observed = observed_in_use(assumption, learnt, presumed)
            if assumption.name == MASK and any(event.collection and event.status == 200 for event in events):
                observed = True
            if assumption.test:
                observations.append(Observation(assumption, observed, self._why_no_key if observed is None else ""))
        return observations

    def _cold_start(self) -> Observation:
        """Only the agent can send the prefix that its other users keep warm. One try is all: it warms that itself."""
        [assumption] = [each for each in assumptions(self._model) if each.name == SHARED_PREFIX]
        if reason := self._why_no_cold_start:
            return Observation(assumption, None, reason)
        if not any(event.usage for event in self._events):
            return Observation(assumption, None, "no other request was answered")
        with scratch_proxy(self._upstream, https=True) as proxy:
            try:
                claude = senders.Claude(self._claude, self._name, proxy, self._providers)
                claude.turn("Say only: OK.", ["--max-turns=1", "--no-session-persistence"])
            except Untested as failure:
                return Observation(assumption, None, str(failure))
        self._events += proxy.events
        if not (first := next((event.usage for event in proxy.events if event.main and event.usage), None)):
            return Observation(assumption, None, "the upstream reports no usage")
        return Observation(assumption, first.read > 0)

    def _keep(self, record: Upstream, observations: Sequence[Observation]) -> str:
        records.keep(self._home, record, observations, time.time(), self._store)
        return f"ctxpager acts for a week on what was seen of {_title(self._model)}. For another model, give --model"

    def _upstreams_in(self, events: Sequence[Event]) -> list[Upstream]:
        """Those under which the engine may have kept what it learnt from these events."""
        addresses = [self._address, *map(str, self._providers.endpoints())]
        models = dict.fromkeys(event.model for event in events if event.main)
        return [Upstream(address, model) for address in addresses for model in models]

    @property
    def _experiments_usage(self) -> Usage:
        chosen = [each for each in assumptions(self._model) if each.test and (self._may_wait or not each.waits)]
        return sum([each.usage(self._model) for each in chosen], Usage())

    @property
    def _spent(self) -> float:
        """Our own requests pass the proxy unread, so their events name no model."""
        billed = [(event.model or self._name, event.usage) for event in self._events if event.usage]
        return sum([self._models[name].cost(usage) for name, usage in billed])

    @property
    def _why_no_cold_start(self) -> str:
        if not self._claude:
            return "only Claude Code can send that prefix, and there is no `claude` on PATH"
        if self._cloud or not self._https:
            return "Claude Code shares no prefix through a gateway or a provider"
        return ""

    @property
    def _why_no_key(self) -> str:
        if self._cloud:
            return "it takes requests of our own, and a provider is reached only through Claude Code"
        if senders.has_key():
            return "it takes requests of our own, which need the extra ctxpager[api]"
        return "it takes requests of our own, which need a key in ANTHROPIC_API_KEY"

    @property
    def _kind_of_upstream(self) -> str:
        if self._cloud:
            return self._providers.providers[0].title
        return "the Anthropic API" if is_public_api(self._upstream) else "a gateway"


def _model_meant(models: Models, name: str) -> Model:
    """Claude Code takes the name of a family for its newest model, which our table lists first."""
    family = [listed for listed in models.names if listed.startswith(f"claude-{name}-")]
    return models[family[0] if name.isalpha() and family else name]


def _title(model: Model) -> str:
    """Never the name that was asked for: that of a profile or a deployment may hold an account's id."""
    if model.assumed or bundled_models()[model.names[0]].assumed:
        return "a model that we don't know"
    return plain_name(model.names[0])


def _cents(cost: float) -> str:
    return f"{max(round(cost * 100), 2)} cents" if cost < 1 else dollars(cost)
