"""A relay just before the model's server, which sees each request as the model will.

It also adds the key, so that no other part has it, and asks the server only once for requests that are the same.
"""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.error import HTTPError
from urllib.request import Request, urlopen

_PATIENCE = 900  # seconds


class Relay(HTTPServer):
    """Passes requests on to `upstream`, and keeps their bodies in `seen`."""

    def __init__(self, upstream: str, key: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen: list[str] = []
        self.replies: dict[str, bytes] = {}  # by request
        self._upstream = upstream.rstrip("/").removesuffix("/v1")
        self._key = key

    def answer(self, path: str, body: bytes) -> tuple[int, bytes]:
        """The status and the body of the response to a request."""
        request = json.dumps(json.loads(body), sort_keys=True)
        self.seen.append(request)
        if request not in self.replies:
            try:
                with urlopen(self._request(path, body), timeout=_PATIENCE) as response:
                    self.replies[request] = response.read()
            except HTTPError as error:
                return error.code, self._without_key(error.read())
            except OSError as error:
                return 502, f"The server can't be reached: {error}".encode()
        return 200, self.replies[request]

    def _request(self, path: str, body: bytes) -> Request:
        request = Request(self._upstream + path, body, {"content-type": "application/json"})
        is_messages = path.endswith("/messages")
        if is_messages:
            request.add_header("anthropic-version", "2023-06-01")
        if self._key:  # a redirection is not given it
            name, value = ("x-api-key", self._key) if is_messages else ("authorization", f"Bearer {self._key}")
            request.add_unredirected_header(name, value)
        return request

    def _without_key(self, error: bytes) -> bytes:
        """A server may quote the key that it refuses."""
        return error.replace(self._key.encode(), b"[key]") if self._key else error


class _Handler(BaseHTTPRequestHandler):
    server: Relay

    def do_POST(self) -> None:
        status, body = self.server.answer(self.path, self.rfile.read(int(self.headers["content-length"])))
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def relaying(upstream: str, key: str = "") -> Iterator[Relay]:
    """A relay that serves in a thread."""
    with Relay(upstream, key) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
