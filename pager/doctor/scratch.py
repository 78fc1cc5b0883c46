"""The real proxy on a home that is thrown away, with a policy that folds at the first chance."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from msgspec.structs import replace

from pager.core.events import Event
from pager.home.config import Config
from pager.home.settings import Settings
from pager.launch.providers import ChosenProviders
from pager.launch.supervisor import Supervisor
from pager.launch.tally import Tally
from pager.proxy.listeners import Listeners, authority_of

# Less room than the canary's files take, and more than one of them, so that it collects just once.
_EAGER = {"policy": "lru", "parameters": {"room": 1500, "refill": 0.0}}


class Cloud(NamedTuple):
    """The providers that the user's agent is switched to."""

    providers: ChosenProviders
    is_at_upstream: bool  # the user has named an upstream, which gets their requests too


@dataclass(kw_only=True)
class Scratch(Tally):
    url: str
    settings: Settings
    events: list[Event] = field(default_factory=list)  # complete once the proxy has ended
    running: ExitStack = field(default_factory=ExitStack)

    def stop(self) -> None:
        """End the proxy early, so that all it has learnt can be read in its home."""
        self.running.close()

    def add(self, event: Event) -> None:
        self.events.append(event)


@contextmanager
def scratch_proxy(upstream: str, *, https: bool = False, cloud: Cloud | None = None) -> Iterator[Scratch]:
    with TemporaryDirectory(prefix="ctxpager-doctor-") as folder:
        settings = Settings(home=Path(folder), upstream=upstream, config=Config.of(_EAGER))
        settings = settings.on_one_port(https=https)
        if cloud:
            settings = cloud.providers.added_to(replace(settings, one_upstream=cloud.is_at_upstream))
        listeners = Listeners.open(settings)
        [listener] = listeners.sockets
        scratch = Scratch(url=f"http://{authority_of(listener)}", settings=settings)
        with listener, scratch.running:
            scratch.running.enter_context(Supervisor(settings, listeners, scratch))
            yield scratch
