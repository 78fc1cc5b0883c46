"""The stand-in on a loopback socket."""

import gzip
import json
import socket
import ssl
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self

import zstandard

from pager.core.cache import Usage
from pager.core.plain import Json
from pager.doctor.standin.api import Api, events, say_ok
from pager.doctor.standin.openai import OpenAiApi, error_body, stream
from pager.doctor.standin.reading import encode
from pager.doctor.standin.rules import API_RULES, CacheRules
from pager.doctor.standin.shape import Rejected

CLOCK_HEADER = "x-replay-time"
_OPENAI_PATHS = ("/responses", "/chat/completions")
_UNPACKERS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": gzip.decompress,
    "zstd": lambda data: zstandard.ZstdDecompressor().decompressobj().decompress(data),
}


@dataclass(frozen=True, slots=True)
class Scripted:
    """A response to send as it is, each chunk as soon as it is made. If `chunks` raises OSError, the line is cut."""

    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    chunks: Iterable[bytes] = ()


@dataclass(slots=True)
class Received:
    """A request, and what became of it. It is complete before the response begins."""

    method: str
    path: str  # with its query
    headers: dict[str, str]  # by lower-case name
    raw: bytes  # as it came, so perhaps compressed
    reply: list[Json] = field(default_factory=list)
    usage: Usage | None = None
    cost: float = 0.0
    rejection: str = ""

    @property
    def json(self) -> Any:
        """Parsed on each use, since a long run's requests would not fit in memory as objects."""
        return json.loads(_UNPACKERS.get(self.headers.get("content-encoding", ""), bytes)(self.raw))


class StandIn:
    """Serves while it is entered. `model` is given each valid request, and may be replaced between requests."""

    def __init__(
        self,
        model: Callable[[Json], list[Json] | Scripted] = say_ok,
        *,
        window: int | None = None,
        tls: ssl.SSLContext | None = None,
        rules: CacheRules = API_RULES,
    ) -> None:
        self.model = model
        self.api = Api(window=window, rules=rules)
        self.openai = OpenAiApi(window=window, rules=rules)
        self.pages: dict[str, Json] = {"/api/hello": {}}  # answers that never change, by the end of their path
        self.received: list[Received] = []
        self._lock = threading.Lock()
        self._server = _Server(self._handle, tls)
        self.port: int = self._server.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    @property
    def calls(self) -> list[Received]:
        """The requests for a message, accepted or not."""
        return [r for r in self.received if r.path.partition("?")[0].endswith(("/v1/messages", *_OPENAI_PATHS))]

    @property
    def rejections(self) -> list[str]:
        return [call.rejection for call in self.calls if call.rejection]

    def _handle(self, received: Received) -> Scripted:
        self.received.append(received)
        path = received.path.partition("?")[0]
        openai = path.endswith(_OPENAI_PATHS)
        try:
            if pages := [page for end, page in self.pages.items() if path.endswith(end)]:
                return _plain(pages[0])
            if received.method == "POST" and (openai or path.endswith("/v1/messages")):
                return self._answer(received, self.openai if openai else self.api)
            if received.method == "POST" and path.endswith("/v1/messages/count_tokens"):
                return _plain({"input_tokens": self.api.count_tokens(_parse(received))})
            raise Rejected("Not found", 404, "not_found_error")
        except Rejected as error:
            received.rejection = str(error)
            return _plain(error_body(error) if openai else error.body, error.status)

    def _answer(self, received: Received, api: Api | OpenAiApi) -> Scripted:
        now = float(received.headers.get(CLOCK_HEADER) or time.time())
        request = _parse(received)
        reading: Any = api.accept(request)
        reply = self.model(request)
        if isinstance(reply, Scripted):
            return reply
        with self._lock:
            answer = api.respond(reading, reply, now)
        received.reply, received.usage, received.cost = answer.content, answer.usage, answer.cost
        if request.get("stream"):
            chunks = events(answer.message) if api is self.api else stream(request, answer.message)
            return Scripted(200, {"content-type": "text/event-stream; charset=utf-8"}, chunks)
        return _plain(answer.message)


def _parse(received: Received) -> Any:
    try:
        return received.json
    except (ValueError, OSError, EOFError, RecursionError, zlib.error) as error:
        raise Rejected(f"The request body is not valid JSON: {error}") from error


def _plain(value: Json, status: int = 200) -> Scripted:
    body = encode(value)
    return Scripted(status, {"content-type": "application/json", "content-length": str(len(body))}, [body])


class _Server(ThreadingTCPServer):  # not HTTPServer, which looks its own name up in the DNS
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, handle: Callable[[Received], Scripted], tls: ssl.SSLContext | None) -> None:
        self.handle = handle
        self.connections: set[socket.socket] = set()
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def process_request(self, request: Any, client_address: Any) -> None:
        self.connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self.connections.discard(request)
        super().close_request(request)

    def server_close(self) -> None:
        """Hang up too, or connections that are kept alive would go on being served."""
        super().server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.handle(Received(self.command, self.path, headers, self._read_body()))
        self.send_response_only(response.status)
        for name, value in response.headers.items():
            self.send_header(name, value)
        chunked = all(name.lower() != "content-length" for name in response.headers)
        if chunked:
            self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        if self.command == "HEAD":
            return
        for chunk in filter(None, response.chunks):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk) if chunked else chunk)
        if chunked:
            self.wfile.write(b"0\r\n\r\n")

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _read_body(self) -> bytes:
        if self.headers.get("transfer-encoding", "").lower() != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        body = bytearray()
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return bytes(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass
