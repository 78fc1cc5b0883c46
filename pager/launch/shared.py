"""The shared proxy. The first agent starts it, and it ends a while after the last one has.

A keeper holds its port and supervises it. Agents whose environments lead elsewhere, or that start after an upgrade or
a change of the config, get a proxy of their own. Each has a folder under the home's `shared/`:

    lock        taken to join, and to end
    keeper      the port and the keeper's process id; locked for as long as the keeper lives
    agent-PID   an agent that uses it
"""

import fcntl
import os
import select
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import BinaryIO

from pager.core.errors import UserError
from pager.core.history import digest
from pager.core.processes import python_command
from pager.home.folder import private_directory
from pager.home.settings import LOOPBACK, Settings
from pager.launch.supervisor import Supervisor
from pager.launch.tally import Tally
from pager.proxy.listeners import Listeners
from pager.proxy.trust import BUNDLE_VARIABLES

START_SECONDS = 20
LINGER_SECONDS = 60  # so that a script's next `claude -p` need not wait for a new one
_LOOK_SECONDS = 2
_READY = b"ready"


def join(settings: Settings, agent: int, environ: Mapping[str, str]) -> int:
    """The port of a proxy that is serving, and will be for as long as the process `agent` lives."""
    routing = [f"{name}={value}" for name, value in sorted(environ.items()) if _is_routing(name)]
    name = digest(version("ctxpager"), settings.to_json(), *map(os.fsencode, routing))[:6].hex()
    folder = private_directory(private_directory(settings.home / "shared") / name)
    with _locked(folder), _open(folder / "keeper") as keeper:
        others = _living(folder)
        (folder / f"agent-{agent}").touch(0o600)
        port = int(keeper.read().partition(b" ")[0] or 0)
        try:
            fcntl.flock(keeper, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return port
        return _start(settings, folder, keeper, _listen(port if others else 0), environ)


def hand_over(settings: Settings, listener: socket.socket, agents: Iterable[int], environ: Mapping[str, str]) -> None:
    """Keep serving on the port of a proxy that has ended, for as long as these agents live."""
    folder = private_directory(private_directory(settings.home / "shared") / str(listener.getsockname()[1]))
    for agent in agents:
        (folder / f"agent-{agent}").touch(0o600)
    with _open(folder / "keeper") as keeper:
        _start(settings, folder, keeper, listener, environ)


def _listen(port: int) -> socket.socket:
    """On the port of a keeper that died, if that can be had, so that its agents recover."""
    try:
        return socket.create_server((LOOPBACK, port), backlog=socket.SOMAXCONN)
    except OSError:
        return socket.create_server((LOOPBACK, 0), backlog=socket.SOMAXCONN)


def _start(
    settings: Settings, folder: Path, keeper: BinaryIO, listener: socket.socket, environ: Mapping[str, str]
) -> int:
    with listener:
        port, descriptors = listener.getsockname()[1], (listener.fileno(), keeper.fileno())
        process = subprocess.Popen(
            [*python_command(__name__), str(folder), *map(str, descriptors)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pass_fds=descriptors,
            env=environ,
            start_new_session=True,
        )
    assert process.stdin and process.stdout
    try:
        keeper.truncate(0)
        keeper.write(b"%d %d" % (port, process.pid))
        with process.stdin as pipe:
            pipe.write(settings.to_json())
        said = process.stdout.readline().strip() if select.select([process.stdout], [], [], START_SECONDS)[0] else b""
        if said != _READY:
            raise UserError(said.decode() or "The proxy did not start. Run `ctxpager doctor` to see why.")
    except BaseException:
        process.kill()
        raise
    return int(port)


def _keep(folder: Path, listening: int, keeper: int) -> None:
    settings = Settings.from_json(sys.stdin.buffer.read())
    listener = socket.socket(fileno=listening)
    listeners = Listeners(listener, None) if settings.https_port is None else Listeners(None, listener)
    try:
        with Supervisor(settings, listeners, Tally()):
            agents = _living(folder)
            os.write(1, _READY + b"\n")
            os.chdir("/")  # the first agent's folder may be on a disk that is to be ejected
            wait_until_unused(folder, agents, keeper)
    except UserError as error:
        os.write(1, str(error).encode(errors="replace") + b"\n")


def wait_until_unused(folder: Path, agents: set[int], keeper: int, linger: float = LINGER_SECONDS) -> None:
    """Agents are remembered here too, in case the home is deleted under them."""
    used = time.monotonic()
    while True:
        time.sleep(min(_LOOK_SECONDS, linger))
        with _locked(folder):
            if agents := _living(folder) | set(filter(_is_alive, agents)):
                used = time.monotonic()
            elif time.monotonic() - used > linger:
                os.close(keeper)
                return


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    try:
        lock = _open(folder / "lock")
    except OSError:  # then nobody can join either
        yield
        return
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _open(path: Path) -> BinaryIO:
    file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "r+b", buffering=0)
    file.seek(0)
    return file


def _living(folder: Path) -> set[int]:
    living = set()
    for entry in folder.glob("agent-*"):
        with suppress(ValueError, OSError):
            if _is_alive(pid := int(entry.name.removeprefix("agent-"))):
                living.add(pid)
            else:
                entry.unlink()
    return living


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def _is_routing(name: str) -> bool:
    return name.upper() in ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_DIR", *BUNDLE_VARIABLES)


if __name__ == "__main__":
    _keep(Path(sys.argv[1]), *map(int, sys.argv[2:]))
