"""One proxy: mitmproxy as a library, on sockets that are already listening."""

import asyncio
import gc
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from importlib.metadata import version

from mitmproxy.addons.disable_h2c import DisableH2C
from mitmproxy.addons.proxyserver import Proxyserver
from mitmproxy.addons.tlsconfig import TlsConfig
from mitmproxy.connection import Connection
from mitmproxy.master import Master
from mitmproxy.options import Options
from mitmproxy.proxy.layers.http import HTTPMode
from mitmproxy.proxy.mode_servers import ProxyConnectionHandler
from msgspec.structs import replace

from pager.core.events import Event
from pager.dialects.limits import MAX_BODY
from pager.home.config import Config, StoreLimits
from pager.home.logs import log_request
from pager.home.running import Running, registered
from pager.home.settings import Settings
from pager.proxy.addon import Pager
from pager.proxy.allocator import tune_allocator
from pager.proxy.authority import ensure_authority
from pager.proxy.gate import Gate
from pager.proxy.layers import BASE_URL_MODE, HTTPS_MODE, Http
from pager.proxy.listeners import Listeners, tls_of, url_of
from pager.proxy.loop import Loop, listen, tune
from pager.proxy.metrics import Metrics
from pager.proxy.own_routes import HEALTH, READINESS, Answer, OwnRoutes, Route
from pager.proxy.provider_routes import ProviderRoutes
from pager.proxy.routes import Routes
from pager.proxy.shares import Shares
from pager.proxy.signer import Signer
from pager.proxy.trust import upstream_bundle
from pager.service.service import Service
from pager.service.session_status import SessionStatus
from pager.service.team import Team
from pager.store.opening import watch_for_crashes

WORKERS = 32  # requests in the engine at once: a slow one must not hold up the others
IDLE_SECONDS = 7 * 24 * 3600  # when to give up on a silent connection is for its two ends to decide
SWITCH_SECONDS = 0.001  # how long a busy worker keeps the loop, and so every stream, waiting for the GIL
_DRAIN_POLL = 0.05
_LAST_BYTES = 0.25  # seconds in which the end of the last response reaches its client

type Stop = Callable[[], None]
"""Ends `serve`, from any thread."""


def serve(
    settings: Settings,
    listeners: Listeners,
    on_ready: Callable[[Stop], None],
    on_event: Callable[[Event], None] = lambda _: None,
) -> None:
    """Run until stopped or signalled. `on_event` is told of each request that went through the engine."""
    metrics, sessions = Metrics(), SessionStatus(settings.home)

    def report(event: Event) -> None:
        log_request(event)
        metrics.add(event)
        if not event.user:  # their status lines are on other machines
            sessions.add(event)
        on_event(event)

    os.umask(0o077)  # mitmproxy writes a file of its own beside the CA
    sys.setswitchinterval(SWITCH_SECONDS)
    tune_allocator()
    routes = Routes(settings, os.environ, listeners.ports)
    providers = ProviderRoutes(settings, listeners.ports)
    os.environ.update(settings.aws_variables)  # botocore reads them nowhere else
    if not settings.store:
        watch_for_crashes(settings.home)
    service = Service(
        settings.home,
        report,
        _config_of(settings),
        replay_clock=settings.replay_clock,
        capture=settings.capture,
        folder=settings.folder,
        in_shadow=settings.shadow,
        store_url=settings.store,
    )
    with (
        registered(settings.home, _describe(settings, listeners, routes)) as entry,
        sessions.beside(entry),
        closing(service),
        ThreadPoolExecutor(WORKERS) as workers,
    ):
        if settings.command == "serve":  # the others are one person's, whatever users the store has
            service.team.watch()
        gate = Gate(settings, service.team)
        pager = Pager(service, routes, providers, Signer(is_shared=lambda: gate.needs_token), Shares(workers))
        own: dict[str, Route] = {
            HEALTH: lambda: Answer(b'{"status":"ok"}'),
            READINESS: partial(_readiness, pager, service.team),
            "/metrics": metrics.answer,
        }
        addons = gate, OwnRoutes(own, workers), pager
        asyncio.run(_run(settings, listeners, routes, addons, pager, on_ready), loop_factory=Loop)


def _config_of(settings: Settings) -> Config:
    """A database is a team's, so the limits of one person who runs an agent on it must not expire the others' pages."""
    if settings.store and settings.command != "serve":
        return replace(settings.config, store=StoreLimits(keep_days=0, max_megabytes=0))
    return settings.config


def _readiness(pager: Pager, team: Team) -> Answer:
    if pager.is_draining:
        return Answer(b'{"status":"stopping"}', status=503)
    return Answer(b'{"status":"ok"}') if team.is_reachable else Answer(b'{"status":"no store"}', status=503)


def _describe(settings: Settings, listeners: Listeners, routes: Routes) -> Running:
    url, https_url = (url_of(listener, settings) if listener else "" for listener in listeners)
    upstream, policy = str(routes.upstream), settings.config.name
    if settings.shadow:
        policy += " (shadow)"
    return Running(os.getpid(), time.time(), version("ctxpager"), settings.command, url, https_url, upstream, policy)


async def _run(
    settings: Settings,
    listeners: Listeners,
    routes: Routes,
    addons: Sequence[object],
    pager: Pager,
    on_ready: Callable[[Stop], None],
) -> None:
    options = Options(
        confdir=str(ensure_authority(settings.home, settings.hosts).parent),
        ssl_verify_upstream_trusted_ca=str(upstream_bundle(settings.home, os.environ)),
        upstream_cert=False,
        server=False,  # the sockets are ours
        http2=False,
        websocket=False,  # relayed as bytes
        tcp_timeout=IDLE_SECONDS,
    )
    master = Master(options)
    master.addons.add(Proxyserver(), TlsConfig(), DisableH2C(), *addons)  # type: ignore[no-untyped-call]
    options.update(connection_strategy="lazy", stream_large_bodies=str(MAX_BODY))  # type: ignore[no-untyped-call]

    async def accept(mode: HTTPMode, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        tune(writer.transport)
        proxy_mode = BASE_URL_MODE if mode is HTTPMode.transparent else HTTPS_MODE
        handler = _Handler(master, reader, writer, options, proxy_mode)  # type: ignore[no-untyped-call]
        context = handler.layer.context
        if mode is HTTPMode.transparent:
            context.server.address = (routes.upstream.host, routes.upstream.port)
        handler.layer = Http(context, mode, routes)
        with suppress(asyncio.CancelledError):  # at shutdown, where asyncio would log it as an error
            await handler.handle_client()

    servers = [
        await listen(listener, partial(accept, mode), tls_of(settings))
        for mode, listener in ((HTTPMode.transparent, listeners.base_url), (HTTPMode.regular, listeners.https))
        if listener
    ]
    loop = asyncio.get_running_loop()
    terminated = asyncio.Event()
    draining = loop.create_task(_drain(terminated, pager, settings.drain_seconds))
    draining.add_done_callback(lambda _: master.should_exit.set())
    with suppress(NotImplementedError):  # on Windows, Ctrl-C cancels this task
        loop.add_signal_handler(signal.SIGINT, draining.cancel)
        loop.add_signal_handler(signal.SIGTERM, lambda: draining.cancel() if terminated.is_set() else terminated.set())
    gc.freeze()  # so that a full pass of Python's collector doesn't walk all that has been imported
    loop.call_soon(on_ready, master.shutdown)
    try:
        await master.run()
    finally:
        for server in servers:
            server.close()


async def _drain(terminated: asyncio.Event, pager: Pager, seconds: float) -> None:
    """After a SIGTERM, wait until the responses that are under way have ended, or for so many seconds."""
    await terminated.wait()
    pager.is_draining, deadline = True, time.monotonic() + seconds
    had_work = False
    while not pager.is_idle and time.monotonic() < deadline:
        had_work = True
        await asyncio.sleep(_DRAIN_POLL)
    if had_work:
        await asyncio.sleep(_LAST_BYTES)


class _Handler(ProxyConnectionHandler):
    """A client's connection, which may be under TLS."""

    def close_connection(self, connection: Connection, half_close: bool = False) -> None:
        writer = self.transports[connection].writer
        is_tls = writer is not None and writer.get_extra_info("ssl_object", None) is not None
        super().close_connection(connection, half_close and not is_tls)  # TLS can't be half closed
