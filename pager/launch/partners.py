"""The two processes of a shared proxy: the proxy itself, and its keeper. Each replaces the other if that dies.

Both hold the listening socket, so while a proxy is being replaced the agents' connections wait and none is refused.
They are joined by a link, whose closing tells each of the other's death, however it died. Both look at the roster,
and the first to find it unused for long enough ends both. So neither needs the other in order to end.

A running pair may start this module after an upgrade, so its arguments must keep their meaning:
ROLE FOLDER LINGER LISTENER CLAIM LINK, of which the last three are descriptors.
"""

import os
import select
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from pager.core.errors import UserError
from pager.home.settings import Settings
from pager.launch.roster import Claim, Roster
from pager.launch.spawning import spawn
from pager.launch.supervisor import RETRY_SECONDS, STOP_SECONDS
from pager.proxy.listeners import Listeners

# What is said on a link. Any other line is the reason why a proxy can't start.
READY, END = "ready", "end"
_LOOK_SECONDS = 2


class Role(StrEnum):
    """What a process is started as."""

    FIRST_KEEPER = "first-keeper"  # its link leads to the agent's launcher, and there is no proxy yet
    KEEPER = "keeper"
    PROXY = "proxy"


class Partner:
    """The process at the other end of a link. `process` is given if we started it."""

    def __init__(self, link: socket.socket, process: subprocess.Popen[bytes] | None = None) -> None:
        self.process = process
        self.was_ready = process is None
        self._link = link
        self._lines = link.makefile("rb", buffering=0)  # a buffer would hide a line from `select`

    def say(self, line: str) -> None:
        """Tell it, if it is still there."""
        with suppress(OSError):
            self._link.sendall(line.encode(errors="replace") + b"\n")

    def hear(self, seconds: float | None = None) -> str | None:
        """Its next line. None if there is none in time, and empty if it is gone."""
        if not select.select([self._link], [], [], seconds)[0]:
            return None
        try:
            line = self._lines.readline().decode(errors="replace").strip()
        except ConnectionError:
            return ""
        self.was_ready |= line == READY
        return line

    def hang_up(self) -> None:
        """Close the link."""
        self._lines.close()
        self._link.close()

    def bury(self) -> None:
        """Close the link to one that is ending, and see that it does end."""
        if self.process:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(STOP_SECONDS)
            self.process.kill()
            self.process.wait()
        self.hang_up()


@dataclass
class Pair:
    """What both processes have, and hand on to one that they start."""

    settings: Settings
    roster: Roster
    linger: float  # seconds for which they outlast the last agent
    listener: socket.socket
    claim: Claim

    def start(self, role: Role, environ: Mapping[str, str] | None = None) -> Partner:
        """Start a process, with a link to this one."""
        ours, theirs = socket.socketpair()
        with theirs:
            descriptors = self.listener.fileno(), self.claim.descriptor, theirs.fileno()
            arguments = role, str(self.roster.folder), str(self.linger)
            return Partner(ours, spawn("pager.launch.partners", self.settings, descriptors, arguments, environ=environ))

    def watch(self, partner: Partner, role: Role) -> None:
        """Keep a partner in this role alive, and return when the pair is to end."""
        while not self._end_if_unused():
            said = partner.hear(min(_LOOK_SECONDS, self.linger))
            if said == END:
                break
            if said == "":
                partner = self._replace(partner, role)
        partner.say(END)
        if role is Role.PROXY:
            partner.bury()

    def _replace(self, dead: Partner, role: Role) -> Partner:
        if not dead.was_ready:
            time.sleep(RETRY_SECONDS)
        try:
            new = self.start(role)
        except OSError:  # out of memory or of processes: its closed link brings us here again
            dead.was_ready = False
            return dead
        dead.bury()
        return new

    def _end_if_unused(self) -> bool:
        if self.roster.seconds_unused() < self.linger:  # without the lock, which a stopped process may have
            return False
        with self.roster.locked():
            if self.roster.living():
                return False
            self.claim.give_up()
            return True


def _be_first_keeper(pair: Pair, launcher: Partner) -> None:
    proxy = pair.start(Role.PROXY)
    pair.roster.living()  # from now on it remembers the first agent
    launcher.say(proxy.hear() or "")
    launcher.hang_up()
    if proxy.was_ready:
        _keep(pair, proxy)


def _be_keeper(pair: Pair, proxy: Partner) -> None:
    with suppress(OSError), pair.roster.locked():
        if pair.claim.take():  # else the last keeper died as it was ending, and a new pair has the folder
            pair.claim.write(pair.listener.getsockname()[1], os.getpid())
    proxy.say(READY)
    _keep(pair, proxy)


def _keep(pair: Pair, proxy: Partner) -> None:
    os.chdir("/")  # the first agent's folder may be on a disk that is to be ejected
    pair.watch(proxy, Role.PROXY)


def _be_proxy(pair: Pair, keeper: Partner) -> None:
    from pager.home import logs
    from pager.proxy import server

    def watch(stop: Callable[[], None]) -> None:
        pair.watch(keeper, Role.KEEPER)
        stop()

    def on_ready(stop: server.Stop) -> None:
        keeper.say(READY)
        threading.Thread(target=watch, args=(stop,), name="keeper", daemon=True).start()

    logs.configure(pair.settings.home)
    listener = pair.listener.dup()  # the server closes its own as it ends, while a keeper may yet be started
    listeners = Listeners(listener, None) if pair.settings.https_port is None else Listeners(None, listener)
    try:
        server.serve(pair.settings, listeners, on_ready)
    except UserError as error:
        keeper.say(str(error))


def main(role: str, folder: str, linger: str, listener: str, claim: str, link: str) -> None:
    """Be one of the pair."""
    settings = Settings.from_json(sys.stdin.buffer.read())
    pair = Pair(settings, Roster(Path(folder)), float(linger), socket.socket(fileno=int(listener)), Claim(int(claim)))
    be = {Role.FIRST_KEEPER: _be_first_keeper, Role.KEEPER: _be_keeper, Role.PROXY: _be_proxy}[Role(role)]
    be(pair, Partner(socket.socket(fileno=int(link))))


if __name__ == "__main__":
    main(*sys.argv[1:])
