"""The listening sockets. They are opened apart from the server, so that they can outlive its process."""

import errno
import os
import socket
from typing import NamedTuple, Self

from pager.errors import UserError
from pager.settings import Settings

LOOPBACK = "127.0.0.1"


class Listeners(NamedTuple):
    base_url: socket.socket | None
    https: socket.socket | None

    @classmethod
    def open(cls, settings: Settings) -> Self:
        return cls(_listen(settings.port, "--port"), _listen(settings.https_port, "--https-port"))

    @property
    def sockets(self) -> list[socket.socket]:
        return [listener for listener in self if listener]

    @property
    def ports(self) -> list[int]:
        return [listener.getsockname()[1] for listener in self.sockets]


def url_of(listener: socket.socket) -> str:
    return f"http://{LOOPBACK}:{listener.getsockname()[1]}"


def _listen(port: int | None, flag: str) -> socket.socket | None:
    if port is None:
        return None
    try:
        return socket.create_server((LOOPBACK, port), backlog=socket.SOMAXCONN)
    except OSError as error:
        reason = "it is already in use" if error.errno == errno.EADDRINUSE else os.strerror(error.errno or 0)
        raise UserError(f"Can't listen on port {port}: {reason}. Choose another with {flag}.") from error
