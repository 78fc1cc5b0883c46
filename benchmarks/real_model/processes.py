"""Running a server for the length of a `with` block."""

import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from tempfile import TemporaryFile


@contextmanager
def serving(command: list[str], health: str) -> Iterator[str]:
    """Starts a command with a free `--port`, and gives its URL once the route `health` answers."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with TemporaryFile() as log, subprocess.Popen([*command, "--port", str(port)], stdout=log, stderr=log) as process:
        try:
            while not _is_healthy(port, health):
                if process.poll() is not None:
                    log.seek(0)
                    raise SystemExit(f"{command[0]} did not start:\n{log.read()[-2000:].decode(errors='replace')}")
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def _is_healthy(port: int, route: str) -> bool:
    connection = HTTPConnection("127.0.0.1", port)
    try:
        with suppress(ConnectionError):
            connection.request("GET", route)
            return connection.getresponse().status == 200
        return False
    finally:
        connection.close()
