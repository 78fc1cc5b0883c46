"""The other ends of the proxy's connections, all on loopback."""

import json
import select
import socket
import ssl
import struct
import threading
from contextlib import suppress
from http.client import parse_headers
from socketserver import StreamRequestHandler, ThreadingTCPServer

import trustme

from pager.doctor.standin.client import USER_AGENT
from tests.support.programs import PATIENCE
from tests.support.wire import RECALL

REQUEST = {
    "model": "claude-opus-4-6",
    "max_tokens": 100,
    "tools": [{"name": "Read", "description": "Reads a file.", "input_schema": {"type": "object"}}],
    "messages": [{"role": "user", "content": "Hello."}],
}
BODY = json.dumps(REQUEST).encode()
# A request that the proxy edits at once: it takes out the tool of its own MCP server.
EDITED = json.dumps(REQUEST | {"tools": [*REQUEST["tools"], {"name": RECALL, "input_schema": {}}]}).encode()
HEADERS = {"content-type": "application/json", "user-agent": USER_AGENT, "x-claude-code-session-id": "session"}


def send(connection, body=BODY, path="/v1/messages", headers=None):
    """A request of the kind that the engine renders."""
    connection.request("POST", path, body, HEADERS | (headers or {}))
    return connection


def ask(connection, *arguments, **options):
    response = send(connection, *arguments, **options).getresponse()
    return response.status, response.read()


class ManualUpstream:
    """A listening socket, whose connections the test itself reads and answers."""

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.listener.settimeout(PATIENCE)
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"

    def accept(self):
        """The next connection, with its first request read."""
        connection, _ = self.listener.accept()
        connection.settimeout(PATIENCE)
        with connection.makefile("rb") as file:
            file.readline()
            file.read(int(parse_headers(file).get("content-length", 0)))
        return connection

    def is_called_again(self):
        return bool(select.select([self.listener], [], [], 0.1)[0])


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


class PrivateCA:
    def __init__(self, folder):
        self._ca = trustme.CA()
        self.path = folder / "private-ca.pem"
        self._ca.cert_pem.write_to_path(self.path)

    def issue(self, *names):
        return self._ca.issue_cert(*names)

    def server(self, *names):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.issue(*names).configure_cert(context)
        return context

    def client(self):
        return ssl.create_default_context(cafile=self.path)


class CorporateProxy(ThreadingTCPServer):
    """Tunnels to the loopback ports that `hosts` gives for names, and refuses every other name."""

    daemon_threads = True

    def __init__(self, hosts=None):
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.hosts = hosts or {}
        self.asked = []  # each address, with its Proxy-Authorization
        self.address = f"127.0.0.1:{self.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Tunnel(StreamRequestHandler):
    def handle(self):
        with suppress(OSError, IndexError):
            address = self.rfile.readline().split()[1].decode()
            self.server.asked.append((address, parse_headers(self.rfile)["proxy-authorization"]))
            if not (port := self.server.hosts.get(address.rpartition(":")[0])):
                self.wfile.write(b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n")
                return
            with socket.create_connection(("127.0.0.1", port)) as far:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {far: self.connection, self.connection: far}
                while data := (source := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                    other[source].sendall(data)
