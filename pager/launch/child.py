"""The proxy's process under `run`, and what it tells its supervisor.

Its arguments are descriptors: a pipe that ends when nobody needs the proxy any more, and the listening sockets.
Its settings come on stdin. Its messages go to stdout, one a line.
"""

import os
import socket
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import msgspec

from pager.core.errors import UserError
from pager.core.events import Event
from pager.home.settings import Settings


class Message(msgspec.Struct, omit_defaults=True):
    ready: bool = False
    refusal: str = ""  # why the proxy can't start
    event: Event | None = None


def main(lifeline: int, *listening: int) -> None:
    from pager.home import logs
    from pager.proxy import server
    from pager.proxy.listeners import Listeners

    settings = Settings.from_json(sys.stdin.buffer.read())
    logs.configure(settings.home)
    sockets = (socket.socket(fileno=descriptor) for descriptor in listening)
    listeners = Listeners(*[None if port is None else next(sockets) for port in (settings.port, settings.https_port)])

    def watch(stop: Callable[[], None]) -> None:
        os.read(lifeline, 1)
        stop()

    with ThreadPoolExecutor(1) as sender:  # a supervisor that is not reading must not hold up a request

        def on_ready(stop: server.Stop) -> None:
            threading.Thread(target=watch, args=(stop,), daemon=True).start()
            sender.submit(_send, Message(ready=True))

        def on_event(event: Event) -> None:
            sender.submit(_send, Message(event=event))

        try:
            server.serve(settings, listeners, on_ready, on_event)
        except UserError as error:
            sender.submit(_send, Message(refusal=str(error).encode(errors="replace").decode()))


def _send(message: Message) -> None:
    with suppress(BrokenPipeError):
        sys.stdout.buffer.write(msgspec.json.encode(message) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
