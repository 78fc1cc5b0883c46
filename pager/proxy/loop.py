"""The event loop, which gives our outgoing connections what an agent's own would have had."""

import asyncio
import socket
import ssl
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import aiohappyeyeballs

READ_BUFFER = 1 << 20
NEXT_ADDRESS_SECONDS = 0.25  # a network with broken IPv6 must not cost a whole connection timeout
# A sleep or a change of network kills a connection silently. The agent's own probes reach only as far as us.
KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 6}  # macOS has the second


class Loop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        super().__init__()
        if sys.platform == "win32":
            self._wake_often()

    def _wake_often(self) -> None:
        """On Windows, Ctrl-C is not noticed for as long as `select` waits."""
        self.call_later(0.25, self._wake_often)

    async def create_connection(self, protocol_factory: Any, host: Any = None, port: Any = None, **_: Any) -> Any:
        # In early Python 3.12, asyncio's own race breaks under the eager tasks that mitmproxy uses.
        addresses = await self.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        winner = await aiohappyeyeballs.start_connection(addresses, happy_eyeballs_delay=NEXT_ADDRESS_SECONDS)
        transport, protocol = await super().create_connection(protocol_factory, sock=winner)
        tune(transport)
        return transport, protocol


class _GreedyReader(asyncio.StreamReader):
    """A reader that gives mitmproxy all that has arrived. That asks for 64 KB, and takes each through every layer."""

    async def read(self, n: int = -1) -> bytes:
        return await super().read(max(n, READ_BUFFER) if n > 0 else n)


async def listen(
    listener: socket.socket,
    accept: Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]],
    tls: ssl.SSLContext | None = None,
) -> asyncio.Server:
    """Serve the clients of a socket that is already listening."""

    def protocol() -> asyncio.StreamReaderProtocol:
        return asyncio.StreamReaderProtocol(_GreedyReader(READ_BUFFER), accept)

    return await asyncio.get_running_loop().create_server(protocol, sock=listener, backlog=socket.SOMAXCONN, ssl=tls)


def tune(transport: asyncio.BaseTransport) -> None:
    connection = transport.get_extra_info("socket")
    with suppress(OSError):  # it has been closed already
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in KEEPALIVE.items():
            if hasattr(socket, name):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
