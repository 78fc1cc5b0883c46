"""The mitmproxy addon: it sends API requests to the upstream, by way of the engine if the engine wants them.

- A body too large for the API is not held in memory, but relayed for the API to refuse.
- A response is relayed chunk by chunk, and the engine reads a copy. Only a rejection is held, for its retry header,
  and `layers` sees to it that this is brief.
- An agent that would rather use a WebSocket is told to use HTTP, where its requests hold their history.
- A request that the client signed for AWS is signed anew if its body or its host has changed.
- Every API request ends in exactly one event, however it ends.
- Where replicas share the store, a response ends only when what it taught is there, since any may get the next request.
"""

import time
from collections.abc import Callable
from functools import partial

import msgspec
from mitmproxy import connection, http, tcp

from pager.core import traits
from pager.core.events import Event
from pager.dialects.providers.signatures import Signature, signature_of
from pager.engine.accounts.rejections import REJECTIONS
from pager.home.logs import log_request
from pager.proxy.failures import api_error, failing_closed, logging_errors, try_again
from pager.proxy.keyring import CannotSign
from pager.proxy.layers import LAST_CHUNK, TOKEN, UNREACHABLE, USER, is_api, is_by_base_url, lowered, via
from pager.proxy.provider_routes import Destination, NoRegion, ProviderRoutes
from pager.proxy.routes import Endpoint, Routes
from pager.proxy.shares import Shares
from pager.proxy.signer import Signer, signature_to_renew
from pager.service.service import Service
from pager.service.transit import Transit


class _Flight(msgspec.Struct):
    """An API request that is under way."""

    path: str  # as the client sent it
    user: str
    is_waiting: bool = False  # it counts against its user's share
    is_turned_away: bool = False  # because that share is taken, or the proxy is stopping
    destination: Destination | None = None  # None if it has nowhere to go
    wanted: bool = False  # by the engine
    signature: Signature | None = None  # the client's, if we may have to sign in its place
    is_moved: bool = False  # it goes to another host or path than the client called
    transit: Transit | None = None
    status: int = 0


class Pager:
    def __init__(
        self, service: Service, routes: Routes, providers: ProviderRoutes, signer: Signer, shares: Shares
    ) -> None:
        self._service = service
        self._routes = routes
        self._providers = providers
        self._signer = signer
        self._shares = shares
        self._settles_remotely = service.store.storage.is_shared
        self.is_draining = False  # no more API requests are taken
        self._flights: dict[http.HTTPFlow, _Flight] = {}

    @property
    def is_idle(self) -> bool:
        return not self._flights and not self._shares.running

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        if flow.response:
            return
        with failing_closed(flow):
            for name in ("proxy-authorization", "proxy-connection"):
                request.headers.pop(name, None)
            is_held = False
            if is_by_base_url(flow) or is_api(request, self._routes.hosts):
                if self._must_use_http(request):
                    flow.response = api_error(426, "use HTTP instead of a WebSocket.")  # any other status is retried
                    return
                flight = self._flights[flow] = _Flight(request.path, flow.metadata.get(USER, ""))
                try:
                    self._route(flow, flight)
                except NoRegion as error:
                    flow.response = api_error(400, str(error), error.provider)
                    return
                is_held = not request.stream and (flight.wanted or bool(flight.signature and flight.is_moved))
                flow.response = self._turn_away(flight, is_held=is_held)
                flight.is_turned_away = flow.response is not None
            proxy = via(self._routes, request.scheme, request.host, request.port)
            flow.server_conn = connection.Server(address=(request.host, request.port), via=proxy)
            request.stream = not is_held

    async def request(self, flow: http.HTTPFlow) -> None:
        flight = self._flights.get(flow)
        if not flight or flow.request.stream or flow.response:
            return
        with failing_closed(flow):
            await self._shares.run(flight.user, partial(self._prepare, flow, flight))
        self._stop_waiting(flight)

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        response = flow.response
        assert response
        response.stream = True
        flow.request.raw_content = None  # it has been sent, and a response can take minutes
        if not (flight := self._flights.get(flow)):
            return
        flight.status = response.status_code
        if flight.signature:
            self._signer.note_status(flight.signature, response.status_code)
        if flight.transit:
            response.stream = response.status_code not in REJECTIONS and self._tap(flow, flight.transit, response)
            with logging_errors():
                flight.transit.respond(response.status_code, lowered(response.headers))

    async def response(self, flow: http.HTTPFlow) -> None:
        assert flow.response
        flight = self._flights.get(flow)
        if flight and flight.transit and flow.response.raw_content:
            with logging_errors():
                flight.transit.feed(flow.response.raw_content)
        if await self._end(flow, may_commit=flow.response.status_code in REJECTIONS):
            flow.response.headers["x-should-retry"] = "true"

    async def error(self, flow: http.HTTPFlow) -> None:
        destination = self._flights[flow].destination if flow in self._flights else None
        if destination and flow.error and flow.metadata.get(UNREACHABLE):
            reason = f"can't reach the upstream {destination.upstream}: {flow.error.msg}"
            flow.response = api_error(502, reason, destination.provider)
        await self._end(flow, may_commit=False)

    def http_connect_upstream(self, flow: http.HTTPFlow) -> None:
        if authorization := self._routes.proxy_authorization(flow.server_conn.address):
            flow.request.headers["proxy-authorization"] = authorization

    def tcp_message(self, flow: tcp.TCPFlow) -> None:
        flow.messages.clear()  # mitmproxy would keep all that passes after an upgrade, to a WebSocket for one

    def done(self) -> None:
        for flow in list(self._flights):
            self._finish(flow)

    def _turn_away(self, flight: _Flight, *, is_held: bool) -> http.Response | None:
        provider = flight.destination.provider if flight.destination else None
        if self.is_draining:
            return try_again(503, "this proxy is stopping", provider)
        flight.is_waiting = is_held and self._shares.enter(flight.user)
        if is_held and not flight.is_waiting:
            return try_again(429, "too many of your requests are waiting at this gateway", provider)
        return None

    def _stop_waiting(self, flight: _Flight) -> None:
        if flight.is_waiting:
            flight.is_waiting = False
            self._shares.leave(flight.user)

    def _must_use_http(self, request: http.Request) -> bool:
        is_socket = request.headers.get("upgrade", "").lower() == "websocket"
        return (
            is_socket and self._service.wants("POST", request.path) and bool(traits.client_of(lowered(request.headers)))
        )

    def _route(self, flow: http.HTTPFlow, flight: _Flight) -> None:
        """Address the request to its upstream, and note what is to be done with it."""
        request, headers = flow.request, lowered(flow.request.headers)
        destination = flight.destination = self._destination(flow, headers)
        flight.wanted = self._service.wants(request.method, request.path)
        flight.signature = signature_to_renew(request.method, headers, destination)
        _redirect(request, destination.upstream, destination.path)
        flight.is_moved = (destination.upstream.authority, request.path) != (headers.get("host"), flight.path)

    def _destination(self, flow: http.HTTPFlow, headers: dict[str, str]) -> Destination:
        path, host = flow.request.path, flow.request.host.lower()
        if is_by_base_url(flow):
            cloud = self._providers.by_base_url(path, headers)
            return cloud or Destination(*self._routes.by_base_url(path, chatgpt="chatgpt-account-id" in headers))
        return self._providers.by_https(host, path, headers) or Destination(*self._routes.by_https(host, path))

    def _prepare(self, flow: http.HTTPFlow, flight: _Flight) -> None:
        """Give a whole request its view and its signature. It runs on a worker, while the flow waits."""
        request, destination, signature = flow.request, flight.destination, flight.signature
        assert destination
        headers, key, obstacle, view = lowered(request.headers), None, "", None
        try:
            key = self._signer.key_for(flow.client_conn, signature) if signature else None
        except CannotSign as reason:
            obstacle = str(reason)
        if signature_of(headers) and not signature and not flight.is_moved:
            obstacle = "it is signed for AWS, and is not for a provider's model"
        if flight.wanted:
            body, upstream = request.raw_content or b"", str(destination.upstream)
            provider, user = destination.provider, flight.user
            flight.transit = self._service.begin(flight.path, headers, body, upstream, provider, obstacle, user)
            flight.transit.secrets = tuple(filter(None, [*(key or ()), flow.metadata.get(TOKEN)]))
            view = flight.transit.body
            if flight.transit.refusal:
                flow.response = try_again(503, flight.transit.refusal, provider)
                return
        if view is not None:
            _replace_body(request, view)
        if signature and key and (flight.is_moved or view is not None):
            self._signer.sign(request, headers, signature, key)
        # Otherwise it can go as it came. But not in place of a view: that would cost the cache and the thinking.
        elif signature and not key and (flight.is_moved or self._signer.has_served(signature)):
            flow.response = api_error(403, f"{obstacle}.", destination.provider)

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
                if self._settles_remotely:
                    flow.metadata[LAST_CHUNK] = chunk
                    return []
                self._finish(flow)
            return [chunk]

        return relay

    async def _end(self, flow: http.HTTPFlow, *, may_commit: bool) -> bool:
        """Finish a flight, on a worker if that may have to wait for the store."""
        if not (flight := self._flights.get(flow)):
            return False
        self._stop_waiting(flight)
        if flight.transit and (may_commit or self._settles_remotely):
            return await self._shares.run(flight.user, partial(self._finish, flow))
        return self._finish(flow)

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
                path, fate = flight.path.partition("?")[0], "turned away" if flight.is_turned_away else "relayed"
                log_request(Event(time.time(), path, flight.status, user=flight.user, untouched=fate))
        return False


def _redirect(request: http.Request, upstream: Endpoint, path: str) -> None:
    request.authority = ""
    request.scheme = upstream.scheme
    request.data.host, request.data.port = upstream.host, upstream.port  # their properties would each set the header
    request.host_header = upstream.authority
    request.path = upstream.target(path)
    if upstream.authorization:
        request.headers.setdefault("authorization", upstream.authorization)


def _replace_body(request: http.Request, body: bytes) -> None:
    request.raw_content = body
    for name in ("content-encoding", "transfer-encoding"):
        request.headers.pop(name, None)
    request.headers["content-length"] = str(len(body))
