"""mitmproxy's HTTP layer, changed where its hooks don't reach.

- What a CONNECT becomes follows from its address alone: an API's host is decrypted, and any other is a blind tunnel,
  through the user's own proxy if there is one. Nothing is guessed from the first bytes.
- A failed upstream never becomes mitmproxy's HTML page. If the `error` hook sets a response, the client gets that.
  Otherwise it sees its connection close, as it would with no proxy.
- Neither endless headers nor the body of a refused request is kept.
"""

from collections.abc import Collection

from mitmproxy import http
from mitmproxy.net.server_spec import ServerSpec
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers import ClientTLSLayer, TCPLayer
from mitmproxy.proxy.layers.http import HttpLayer, HTTPMode, HttpStream, SendHttp
from mitmproxy.proxy.layers.http._events import (
    ErrorCode,
    RequestData,
    RequestHeaders,
    RequestProtocolError,
    ResponseData,
    ResponseEndOfMessage,
    ResponseHeaders,
    ResponseProtocolError,
)
from mitmproxy.proxy.layers.http._http1 import Http1Server
from mitmproxy.proxy.layers.http._upstream_proxy import HttpUpstreamProxy
from mitmproxy.proxy.mode_specs import ProxyMode

from pager.home.settings import LOOPBACK
from pager.proxy.failures import api_error
from pager.proxy.routes import Routes, is_loopback

UNREACHABLE = "unreachable"  # in a flow's metadata: no connection was made, so nothing was sent
STRANGER = "stranger"  # likewise: the client is another user's
MAX_HEADERS = 1 << 20
BASE_URL_MODE, HTTPS_MODE = ProxyMode.parse("transparent"), ProxyMode.parse("regular")


def is_by_base_url(flow: http.HTTPFlow) -> bool:
    return flow.client_conn.proxy_mode is BASE_URL_MODE


def is_api(request: http.Request, hosts: Collection[str]) -> bool:
    return request.host.lower() in hosts and request.port == 443


def via(routes: Routes, scheme: str, host: str, port: int) -> ServerSpec | None:
    proxy = routes.proxy_for(scheme, host, port)
    return (proxy.scheme, (proxy.host, proxy.port)) if proxy else None


class Http(HttpLayer):
    def __init__(self, context: Context, mode: HTTPMode, routes: Routes) -> None:
        super().__init__(context, mode)
        self._routes = routes

    def _handle_event(self, event: events.Event) -> CommandGenerator[None]:
        yield from super()._handle_event(event)
        client = self.connections[self.context.client]
        if isinstance(event, events.DataReceived) and isinstance(client, Http1Server) and len(client.buf) > MAX_HEADERS:
            yield commands.CloseConnection(self.context.client)

    def make_stream(self, stream_id: int) -> CommandGenerator[None]:
        stream = self.streams[stream_id] = _Stream(self.context.fork(), stream_id, self._routes)
        yield from self.event_to_child(stream, events.Start())


class _Stream(HttpStream):
    def __init__(self, context: Context, stream_id: int, routes: Routes) -> None:
        super().__init__(context, stream_id)
        self._routes = routes

    def state_wait_for_request_headers(self, event: RequestHeaders) -> CommandGenerator[None]:
        if self.mode is HTTPMode.regular and not event.request.authority:
            # Not meant for a proxy, so perhaps from a web page. With no Host to fall back on, mitmproxy refuses it.
            event.request.host_header = None
        yield from super().state_wait_for_request_headers(event)

    def start_request_stream(self) -> CommandGenerator[None]:
        if self.flow.response:
            self.client_state = self.state_consume_request_body
        else:
            yield from super().start_request_stream()

    def state_consume_request_body(self, event: events.Event) -> CommandGenerator[None]:
        if not (self.flow.response and isinstance(event, RequestData)):
            yield from super().state_consume_request_body(event)

    def handle_connect_regular(self) -> CommandGenerator[None]:
        if not self.flow.response:
            yield from self._open_tunnel()
        yield from self.handle_connect_finish()  # type: ignore[no-untyped-call]

    def _open_tunnel(self) -> CommandGenerator[None]:
        request, context = self.flow.request, self.context
        if is_api(request, self._routes.hosts):
            self.child_layer = tls = ClientTLSLayer(context)
            tls.child_layer = Http(context, HTTPMode.transparent, self._routes)
        elif proxy := via(self._routes, "https", request.host, request.port):
            context.server.via = proxy
            stack = HttpUpstreamProxy.make(context, send_connect=True)
            stack /= TCPLayer(context, ignore=True)
            self.child_layer = stack[0]
        elif error := (yield commands.OpenConnection(context.server)):
            self.flow.response = api_error(502, error)
        elif self.flow.metadata.get(STRANGER) and is_loopback((context.server.peername or (LOOPBACK,))[0]):
            # There the connection would pass for this user's own, at our other port for one.
            self.flow.response = api_error(403, "another user's proxy opens no tunnel to this machine.")
            self._handle_event = self.state_errored
            yield commands.CloseConnection(context.server)
        else:
            self.child_layer = TCPLayer(context, ignore=True)

    def handle_protocol_error(self, event: RequestProtocolError | ResponseProtocolError) -> CommandGenerator[None]:
        if isinstance(event, RequestProtocolError):
            yield from super().handle_protocol_error(event)
            return
        unreachable = self.flow.metadata[UNREACHABLE] = event.code is ErrorCode.CONNECT_FAILED
        hang_up = ResponseProtocolError(self.stream_id, event.message, ErrorCode.KILL)
        client = self.context.client
        steps = super().handle_protocol_error(hang_up)
        # The hook is the only command here that blocks, and it has no reply to pass back.
        for command in steps:
            if isinstance(command, SendHttp) and command.event is hang_up and unreachable and self.flow.response:
                yield SendHttp(ResponseHeaders(self.stream_id, self.flow.response), client)
                yield SendHttp(ResponseData(self.stream_id, self.flow.response.raw_content or b""), client)
                yield SendHttp(ResponseEndOfMessage(self.stream_id), client)
            else:
                yield command
