"""mitmproxy's HTTP layer, changed where its hooks don't reach.

- What a CONNECT becomes follows from its address alone: an API's host is decrypted, and any other is a blind tunnel,
  through the user's own proxy if there is one. Nothing is guessed from the first bytes.
- A failed upstream never becomes mitmproxy's HTML page. If the `error` hook sets a response, the client gets that.
  Otherwise it sees its connection close, as it would with no proxy.
- Neither endless headers, from either end, nor the body of a refused request is kept.
- A response that a hook wants whole is held only while it is small and prompt. Past that, or if it is cut, the
  `response` hook is given what has come, and the rest is relayed as it arrives.
"""

from collections.abc import Collection

from mitmproxy import http
from mitmproxy.connection import Connection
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
from mitmproxy.proxy.layers.http._hooks import HttpResponseHook
from mitmproxy.proxy.layers.http._http1 import Http1Connection
from mitmproxy.proxy.layers.http._upstream_proxy import HttpUpstreamProxy
from mitmproxy.proxy.mode_specs import ProxyMode

from pager.dialects.limits import MAX_ERROR
from pager.home.settings import LOOPBACK
from pager.proxy.failures import api_error
from pager.proxy.routes import Routes, is_loopback

UNREACHABLE = "unreachable"  # in a flow's metadata: no connection was made, so nothing was sent
STRANGER = "stranger"  # likewise: the client is another user's
USER = "user"  # the name of the gateway's user whose request it is
TOKEN = "token"  # with which it was let in
LAST_CHUNK = "last chunk"  # of the response, which is to be sent only after the `response` hook
MAX_HEADERS = 1 << 20
HOLD_SECONDS = 1.0
BASE_URL_MODE, HTTPS_MODE = ProxyMode.parse("transparent"), ProxyMode.parse("regular")


def is_by_base_url(flow: http.HTTPFlow) -> bool:
    return flow.client_conn.proxy_mode is BASE_URL_MODE


def is_api(request: http.Request, hosts: Collection[str]) -> bool:
    return request.host.lower() in hosts and request.port == 443


def lowered(headers: http.Headers) -> dict[str, str]:
    """In one pass: `headers.items()` looks through all of them for each."""
    by_name: dict[str, str] = {}
    for raw_name, raw_value in headers.fields:
        name, value = raw_name.decode(errors="surrogateescape").lower(), raw_value.decode(errors="surrogateescape")
        by_name[name] = f"{by_name[name]}, {value}" if name in by_name else value
    return by_name


def via(routes: Routes, scheme: str, host: str, port: int) -> ServerSpec | None:
    proxy = routes.proxy_for(scheme, host, port)
    return (proxy.scheme, (proxy.host, proxy.port)) if proxy else None


class Http(HttpLayer):
    def __init__(self, context: Context, mode: HTTPMode, routes: Routes) -> None:
        super().__init__(context, mode)
        self._routes = routes

    def _handle_event(self, event: events.Event) -> CommandGenerator[None]:
        yield from super()._handle_event(event)
        if isinstance(event, events.DataReceived) and self._unparsed_bytes(event.connection) > MAX_HEADERS:
            yield commands.CloseConnection(event.connection)

    def _unparsed_bytes(self, connection: Connection) -> int:
        """What has come of headers or of a chunk's framing that have not ended. A body's bytes don't wait there."""
        handler = self.connections.get(connection)
        parser = handler.context.layers[-1] if handler else None  # past any TLS and any tunnel
        return len(parser.buf) if isinstance(parser, Http1Connection) else 0

    def make_stream(self, stream_id: int) -> CommandGenerator[None]:
        stream = self.streams[stream_id] = _Stream(self.context.fork(), stream_id, self._routes)
        yield from self.event_to_child(stream, events.Start())


class _Stream(HttpStream):
    def __init__(self, context: Context, stream_id: int, routes: Routes) -> None:
        super().__init__(context, stream_id)
        self._routes = routes

    def _handle_event(self, event: events.Event) -> CommandGenerator[None]:
        if isinstance(event, events.Wakeup):
            yield from self._stop_holding()
        else:
            yield from super()._handle_event(event)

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

    def state_wait_for_response_headers(self, event: ResponseHeaders) -> CommandGenerator[None]:
        yield from super().state_wait_for_response_headers(event)
        if self._is_holding():
            yield commands.RequestWakeup(HOLD_SECONDS)

    def state_consume_response_body(self, event: events.Event) -> CommandGenerator[None]:
        yield from super().state_consume_response_body(event)
        if len(self.response_body_buf) > MAX_ERROR:
            yield from self._stop_holding()

    def flow_done(self) -> CommandGenerator[None]:
        if chunk := self.flow.metadata.pop(LAST_CHUNK, b""):
            yield SendHttp(ResponseData(self.stream_id, chunk), self.context.client)
        yield from super().flow_done()

    def _is_holding(self) -> bool:
        return self.flow.live and self.server_state == self.state_consume_response_body

    def _stop_holding(self) -> CommandGenerator[None]:
        if not self._is_holding():
            return
        response, held = self.flow.response, bytes(self.response_body_buf)
        assert response
        self.response_body_buf.clear()  # type: ignore[no-untyped-call]
        response.raw_content = held
        yield HttpResponseHook(self.flow)
        response.raw_content = None
        yield from self.start_response_stream()
        if held:  # an empty chunk would end the response
            yield SendHttp(ResponseData(self.stream_id, held), self.context.client)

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
            self._handle_event = self.state_errored  # type: ignore[method-assign, assignment]
            yield commands.CloseConnection(context.server)
        else:
            self.child_layer = TCPLayer(context, ignore=True)

    def handle_protocol_error(self, event: RequestProtocolError | ResponseProtocolError) -> CommandGenerator[None]:
        if isinstance(event, RequestProtocolError):
            yield from super().handle_protocol_error(event)
            return
        yield from self._stop_holding()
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
