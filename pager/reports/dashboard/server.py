"""The dashboard's server. Every path starts with its token: a cookie would be sent to every port on this host."""

import json
import secrets
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer
from typing import Any
from urllib.parse import parse_qsl

from pager.core.errors import UserError
from pager.home.settings import LOOPBACK
from pager.reports import charts
from pager.reports.dashboard import content
from pager.reports.dashboard.known_titles import KnownTitles
from pager.reports.dashboard.listing import Wanted
from pager.reports.dashboard.overview import overview, savings
from pager.reports.inventory import Inventory
from pager.store.failures import StoreFailure

_HERE = Path(__file__).parent
_TEXT = "text/plain"
_SCRIPT = "text/javascript"
_FILES: dict[str, tuple[str, Callable[[], str]]] = {
    "": ("text/html", lambda: (_HERE / "index.html").read_text("utf-8")),
    "style.css": ("text/css", lambda: charts.style() + (_HERE / "dashboard.css").read_text("utf-8")),
    "charts.js": (_SCRIPT, charts.script),
    **{path.name: (_SCRIPT, partial(path.read_text, "utf-8")) for path in _HERE.glob("*.js")},
}
_HEADERS = {
    "cache-control": "no-store",
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self' 'unsafe-inline'; "
        "img-src data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}


class Dashboard(ThreadingHTTPServer):
    def __init__(self, inventory: Inventory, port: int) -> None:
        self.inventory, self.token = inventory, secrets.token_hex(16)
        self._titles = KnownTitles(inventory)
        inventory.read(lambda _: None)  # a store that can't be opened is said at once, and in the terminal
        try:
            super().__init__((LOOPBACK, port), _Handler)
        except OSError as error:
            raise UserError(f"Can't listen on port {port}: {error.strerror}. Choose another with --port.") from error

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.server_address[1]}/{self.token}/"

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer's asks DNS for our name, which can take seconds

    def service_actions(self) -> None:
        with suppress(StoreFailure):
            self.inventory.storage.rest()  # which lets go of a file whose pages have been forgotten

    def serve_until_interrupted(self) -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            self.serve_forever()

    def answer(self, target: str) -> tuple[int, str, str]:
        """The status, the type and the body."""
        path, _, query = target.partition("?")
        token, slash, name = path.removeprefix("/").partition("/")
        if not (slash and secrets.compare_digest(token.encode(), self.token.encode())):
            return (
                403,
                _TEXT,
                "The dashboard needs its token. Open the whole address that `ctxpager dashboard` printed.",
            )
        if name in _FILES:
            return 200, _FILES[name][0], _FILES[name][1]()
        try:
            return 200, "application/json", json.dumps(self._content(name, dict(parse_qsl(query))))
        except StoreFailure as error:
            return 503, _TEXT, str(error)
        except UserError as error:
            return 404, _TEXT, str(error)

    def _content(self, route: str, query: dict[str, str]) -> content.Content:
        inventory, name = self.inventory, query.get("id", "")
        match route:
            case "overview":
                return overview(inventory, self._titles, Wanted(*[query.get(key, "") for key in Wanted._fields]))
            case "savings":
                return savings(inventory)
            case "conversation":
                return content.conversation(inventory, name)
            case "context":
                return content.context(inventory, name)
            case "call":
                return content.call(inventory, name, query.get("call", ""))
            case "page":
                return content.page(inventory, name, query.get("page", ""))
        raise UserError("The dashboard has no such page.")


class _Handler(BaseHTTPRequestHandler):
    server: Dashboard
    timeout = 60

    def handle(self) -> None:
        with suppress(ConnectionError):  # the tab was closed
            super().handle()

    def do_GET(self) -> None:
        status, kind, text = self.server.answer(self.path)
        body = text.encode(errors="replace")
        self.send_response(status)
        for name, value in (_HEADERS | {"content-type": f"{kind}; charset=utf-8", "content-length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """A request's line holds the token."""
