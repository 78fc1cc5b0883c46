"""The mitmproxy addon: it sends API requests to the upstream, by way of the engine if the engine wants them.

- A body too large for the API is not held in memory, but relayed for the API to refuse.
- A response is relayed chunk by chunk, and the engine reads a copy. Only a rejection is held, for its retry header,
  and `layers` sees to it that this is brief.
- An agent that would rather use a WebSocket is told to use HTTP, where its requests hold their history.
- Every API request ends in exactly one event, however it ends.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Executor

import msgspec
from mitmproxy import connection, http, tcp

from pager.core import traits
from pager.core.events import Event
from pager.engine.accounts.rejections import REJECTIONS
from pager.home.logs import log_request
from pager.proxy.failures import api_error, failing_closed, logging_errors
from pager.proxy.layers import UNREACHABLE, is_api, is_by_base_url, via
from pager.proxy.routes import Endpoint, Routes
from pager.service.service import Service
from pager.service.transit import Transit


class _Flight(msgspec.Struct):
    """An API request that is under way."""

    path: str  # as the client sent it
    upstream: Endpoint
    transit: Transit | None = None
    status: int = 0


class Pager:
    def __init__(self, service: Service, routes: Routes, workers: Executor) -> None:
        self._service = service
        self._routes = routes
        self._workers = workers
        self._flights: dict[http.HTTPFlow, _Flight] = {}

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        if flow.response:
            return
        with failing_closed(flow):
            for name in ("proxy-authorization", "proxy-connection"):
                request.headers.pop(name, None)
            wanted = False
            if is_by_base_url(flow) or is_api(request, self._routes.hosts):
                if self._must_use_http(request):
                    flow.response = api_error(426, "use HTTP instead of a WebSocket.")  # any other status is retried
                    return
                wanted = self._service.wants(request.method, request.path) and not request.stream
                upstream, path = self._destination(flow)
                self._flights[flow] = _Flight(request.path, upstream)
                _redirect(request, upstream, path)
            proxy = via(self._routes, request.scheme, request.host, request.port)
            flow.server_conn = connection.Server(address=(request.host, request.port), via=proxy)
            request.stream = not wanted

    async def request(self, flow: http.HTTPFlow) -> None:
        flight = self._flights.get(flow)
        if not flight or flow.request.stream or flow.response:
            return
        request = flow.request
        with failing_closed(flow):
            headers, body = _lower(request.headers), request.raw_content or b""
            flight.transit = await asyncio.get_running_loop().run_in_executor(
                self._workers, self._service.begin, flight.path, headers, body, str(flight.upstream)
            )
            if (view := flight.transit.body) is not None:
                request.raw_content = view
                for name in ("content-encoding", "transfer-encoding"):
                    request.headers.pop(name, None)
                request.headers["content-length"] = str(len(view))

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        response = flow.response
        assert response
        response.stream = True
        flow.request.raw_content = None  # it has been sent, and a response can take minutes
        if not (flight := self._flights.get(flow)):
            return
        flight.status = response.status_code
        if flight.transit:
            response.stream = response.status_code not in REJECTIONS and self._tap(flow, flight.transit, response)
            with logging_errors():
                flight.transit.respond(response.status_code, _lower(response.headers))

    async def response(self, flow: http.HTTPFlow) -> None:
        assert flow.response
        flight = self._flights.get(flow)
        if flight and flight.transit and flow.response.raw_content:
            with logging_errors():
                flight.transit.feed(flow.response.raw_content)
        if flow.response.status_code not in REJECTIONS:
            self._finish(flow)
        elif await asyncio.get_running_loop().run_in_executor(self._workers, self._finish, flow):  # it may commit
            flow.response.headers["x-should-retry"] = "true"

    def error(self, flow: http.HTTPFlow) -> None:
        if flow in self._flights and flow.error and flow.metadata.get(UNREACHABLE):
            reason = f"can't reach the upstream {self._flights[flow].upstream}: {flow.error.msg}"
            flow.response = api_error(502, reason)
        self._finish(flow)

    def http_connect_upstream(self, flow: http.HTTPFlow) -> None:
        if authorization := self._routes.proxy_authorization(flow.server_conn.address):
            flow.request.headers["proxy-authorization"] = authorization

    def tcp_message(self, flow: tcp.TCPFlow) -> None:
        flow.messages.clear()  # mitmproxy would keep all that passes after an upgrade, to a WebSocket for one

    def done(self) -> None:
        for flow in list(self._flights):
            self._finish(flow)

    def _must_use_http(self, request: http.Request) -> bool:
        is_socket = request.headers.get("upgrade", "").lower() == "websocket"
        return (
            is_socket and self._service.wants("POST", request.path) and bool(traits.client_of(_lower(request.headers)))
        )

    def _destination(self, flow: http.HTTPFlow) -> tuple[Endpoint, str]:
        request = flow.request
        if is_by_base_url(flow):
            return self._routes.by_base_url(request.path, chatgpt="chatgpt-account-id" in request.headers)
        return self._routes.by_https(request.host.lower(), request.path)

    def _tap(self, flow: http.HTTPFlow, transit: Transit, response: http.Response) -> Callable[[bytes], list[bytes]]:
        length = response.headers.get("content-length", "")
        remaining = int(length) if length.isdecimal() else -1

        def relay(chunk: bytes) -> list[bytes]:
            nonlocal remaining
            if not chunk:  # the end: an empty chunk must not be sent
                return []
            with logging_errors():
                transit.feed(chunk)
            remaining -= len(chunk)
            if remaining == 0:  # the client may send its next request as soon as it has this chunk
                self._finish(flow)
            return [chunk]

        return relay

    def _finish(self, flow: http.HTTPFlow) -> bool:
        """Whether the client should be told to retry."""
        if flight := self._flights.pop(flow, None):
            # A flow is part of a reference cycle, so what it holds would stay until Python's collector next runs.
            flow.request.raw_content = None
            if flow.response and callable(flow.response.stream):
                flow.response.stream = True
            with logging_errors():
                if flight.transit:
                    return flight.transit.finish()
                log_request(Event(time.time(), flight.path.partition("?")[0], flight.status, untouched="relayed"))
        return False


def _redirect(request: http.Request, upstream: Endpoint, path: str) -> None:
    request.authority = ""
    request.scheme = upstream.scheme
    request.data.host, request.data.port = upstream.host, upstream.port  # their properties would each set the header
    request.host_header = upstream.authority
    request.path = upstream.target(path)
    if upstream.authorization:
        request.headers.setdefault("authorization", upstream.authorization)


def _lower(headers: http.Headers) -> dict[str, str]:
    """In one pass: `headers.items()` looks through all of them for each."""
    lowered: dict[str, str] = {}
    for raw_name, raw_value in headers.fields:
        name, value = raw_name.decode(errors="surrogateescape").lower(), raw_value.decode(errors="surrogateescape")
        lowered[name] = f"{lowered[name]}, {value}" if name in lowered else value
    return lowered
