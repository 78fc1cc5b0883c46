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
from mitmproxy.master import Master
from mitmproxy.options import Options
from mitmproxy.proxy.layers.http import HTTPMode
from mitmproxy.proxy.mode_servers import ProxyConnectionHandler

from pager.core.events import Event
from pager.dialects.limits import MAX_BODY
from pager.home.logs import log_request
from pager.home.running import Running, registered
from pager.home.settings import Settings
from pager.proxy.addon import Pager
from pager.proxy.authority import ensure_authority
from pager.proxy.gate import Gate
from pager.proxy.layers import BASE_URL_MODE, HTTPS_MODE, Http
from pager.proxy.listeners import Listeners, authority_of
from pager.proxy.loop import Loop, listen, tune
from pager.proxy.metrics import Metrics
from pager.proxy.own_routes import Answer, OwnRoutes, Route
from pager.proxy.provider_routes import ProviderRoutes
from pager.proxy.routes import Routes
from pager.proxy.signer import Signer
from pager.proxy.trust import upstream_bundle
from pager.service.service import Service
from pager.service.session_status import SessionStatus
from pager.store.opening import watch_for_crashes

WORKERS = 32  # requests in the engine at once: a slow one must not hold up the others
IDLE_SECONDS = 7 * 24 * 3600  # when to give up on a silent connection is for its two ends to decide
SWITCH_SECONDS = 0.001  # how long a busy worker keeps the loop, and so every stream, waiting for the GIL

type Stop = Callable[[], None]
"""Ends `serve`, from any thread."""


def serve(
    settings: Settings,
    listeners: Listeners,
    on_ready: Callable[[Stop], None],
    on_event: Callable[[Event], None] = lambda _: None,
) -> None:
    """Run until stopped or signalled. `on_event` is told of each request that went through the engine."""
    metrics, sessions = Metrics(), SessionStatus()

    def report(event: Event) -> None:
        log_request(event)
        metrics.add(event)
        sessions.add(event)
        on_event(event)

    os.umask(0o077)  # mitmproxy writes a file of its own beside the CA
    sys.setswitchinterval(SWITCH_SECONDS)
    routes = Routes(settings, os.environ, listeners.ports)
    providers = ProviderRoutes(settings, listeners.ports)
    os.environ.update(settings.aws_variables)  # botocore reads them nowhere else
    watch_for_crashes(settings.home)
    service = Service(
        settings.home,
        report,
        settings.config,
        replay_clock=settings.replay_clock,
        capture=settings.capture,
        folder=settings.folder,
        in_shadow=settings.shadow,
    )
    with (
        registered(settings.home, _describe(settings, listeners, routes)) as entry,
        sessions.beside(entry),
        closing(service),
        ThreadPoolExecutor(WORKERS) as workers,
    ):
        own: dict[str, Route] = {"/healthz": lambda: Answer(b'{"status":"ok"}'), "/metrics": metrics.answer}
        pager = Pager(service, routes, providers, Signer(is_shared=bool(settings.token)), workers)
        addons = Gate(settings.token, settings.hosts), OwnRoutes(own, workers), pager
        asyncio.run(_run(settings, listeners, routes, addons, on_ready), loop_factory=Loop)


def _describe(settings: Settings, listeners: Listeners, routes: Routes) -> Running:
    url, https_url = (f"http://{authority_of(listener)}" if listener else "" for listener in listeners)
    upstream, policy = str(routes.upstream), settings.config.name
    if settings.shadow:
        policy += " (shadow)"
    return Running(os.getpid(), time.time(), version("ctxpager"), settings.command, url, https_url, upstream, policy)


async def _run(
    settings: Settings, listeners: Listeners, routes: Routes, addons: Sequence[object], on_ready: Callable[[Stop], None]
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
        handler = ProxyConnectionHandler(master, reader, writer, options, proxy_mode)  # type: ignore[no-untyped-call]
        context = handler.layer.context
        if mode is HTTPMode.transparent:
            context.server.address = (routes.upstream.host, routes.upstream.port)
        handler.layer = Http(context, mode, routes)
        with suppress(asyncio.CancelledError):  # at shutdown, where asyncio would log it as an error
            await handler.handle_client()

    servers = [
        await listen(listener, partial(accept, mode))
        for mode, listener in ((HTTPMode.transparent, listeners.base_url), (HTTPMode.regular, listeners.https))
        if listener
    ]
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        with suppress(NotImplementedError):  # on Windows, Ctrl-C cancels this task
            loop.add_signal_handler(number, master.should_exit.set)
    gc.freeze()  # so that a full pass of Python's collector doesn't walk all that has been imported
    loop.call_soon(on_ready, master.shutdown)
    try:
        await master.run()
    finally:
        for server in servers:
            server.close()
