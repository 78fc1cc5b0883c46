"""The shared proxy. The first agent starts it, and it ends a while after the last one has.

Agents whose environments lead elsewhere, or that start after an upgrade or a change of the config, get a proxy of
their own. Each has a folder under the home's `shared/` (see `roster`), and is two processes (see `partners`).
"""

import os
import socket
from collections.abc import Iterable, Mapping
from contextlib import closing
from importlib.metadata import version

from pager.core.errors import UserError
from pager.core.history import digest
from pager.home.settings import LOOPBACK, Settings
from pager.launch.partners import READY, Pair, Role
from pager.launch.roster import Roster
from pager.proxy.trust import BUNDLE_VARIABLES

START_SECONDS = 20
LINGER_SECONDS = 60.0  # so that a script's next `claude -p` need not wait for a new one


def join(settings: Settings, agent: int, environ: Mapping[str, str], linger: float = LINGER_SECONDS) -> int:
    """The port of a proxy that is serving, and will be for as long as the process `agent` lives."""
    routing = [f"{name}={value}" for name, value in sorted(environ.items()) if _is_routing(name)]
    name = digest(version("ctxpager"), settings.to_json(), *map(os.fsencode, routing))[:6].hex()
    roster = Roster.named(settings.home, name)
    with roster.locked(), closing(roster.open_claim()) as claim:
        others = roster.living()
        roster.add(agent)
        if claim.take():
            _start(Pair(settings, roster, linger, _listen(claim.port() if others else 0), claim), environ)
        return claim.port()


def hand_over(settings: Settings, listener: socket.socket, agents: Iterable[int], environ: Mapping[str, str]) -> None:
    """Keep serving on the port of a proxy that has ended, for as long as these agents live."""
    roster = Roster.named(settings.home, str(listener.getsockname()[1]))
    for agent in agents:
        roster.add(agent)
    with closing(roster.open_claim()) as claim:
        _start(Pair(settings, roster, LINGER_SECONDS, listener, claim), environ)


def _listen(port: int) -> socket.socket:
    """On the port of a pair that died together, if that can be had, so that its agents recover."""
    try:
        return socket.create_server((LOOPBACK, port), backlog=socket.SOMAXCONN)
    except OSError:
        return socket.create_server((LOOPBACK, 0), backlog=socket.SOMAXCONN)


def _start(pair: Pair, environ: Mapping[str, str]) -> None:
    with pair.listener:
        port, keeper = pair.listener.getsockname()[1], pair.start(Role.FIRST_KEEPER, environ)
    assert keeper.process
    try:
        pair.claim.write(port, keeper.process.pid)
        if (said := keeper.hear(START_SECONDS)) != READY:
            raise UserError(said or "The proxy did not start. Run `ctxpager doctor` to see why.")
    except BaseException:
        keeper.process.kill()
        pair.claim.give_up()  # at once, or the next agent could join what is still ending
        raise
    finally:
        keeper.hang_up()


def _is_routing(name: str) -> bool:
    return name.upper() in ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_DIR", *BUNDLE_VARIABLES)
