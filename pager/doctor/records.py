"""The engine's records of upstreams in a store, which `doctor --live` reads and adds to.

`store` is the URL of a database, or empty for the store in the home.
"""

import time
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from pager.doctor.experiments.observations import Observation, entered
from pager.engine.state.upstreams import Upstream
from pager.home.folder import prepare_home
from pager.home.running import running
from pager.reports.inventory import Inventory
from pager.store.failures import StoreFailure
from pager.store.opening import open_storage
from pager.store.transaction import Transaction

_SETTLED = 0.3  # seconds in which a proxy writes what it has noted
_ATTEMPTS = 5


def keep(home: Path, first: Upstream, observations: Sequence[Observation], now: float, store: str = "") -> None:
    """Enter observations in the record of an upstream, which begins as `first` if there is none.

    Proxies read it at every request. One that is just noting a response writes the older record back over ours, so
    while any is running we look again.
    """

    def enter(transaction: Transaction) -> bool:
        before = transaction.upstream(first.key)
        after = entered(before or first, observations, now)
        transaction.set_upstream(after)
        return before is not None and _findings(before) == _findings(after)

    with closing(open_storage(prepare_home(home), store)) as storage:
        for _ in range(_ATTEMPTS):
            was_there = storage.write(enter, durable=True)
            if was_there or not running(home):
                return
            time.sleep(_SETTLED)


def first_known(home: Path, candidates: Iterable[Upstream], store: str = "") -> Upstream | None:
    """The record of the first of these that has one."""
    keys = [each.key for each in candidates]
    with closing(Inventory(home, store)) as inventory:
        return inventory.read(lambda transaction: next(filter(None, map(transaction.upstream, keys)), None))


def last_model(home: Path, address: str, store: str) -> str:
    """The model of the user's last conversation at this upstream, subagents aside. Empty if there is none."""
    with suppress(StoreFailure, OSError):  # the check of the store tells of it
        with closing(Inventory(home, store)) as inventory:
            own = [each for each in inventory.conversations() if not each.conversation.agent]
        models = dict.fromkeys(each.summary.model for each in own if each.summary.path.endswith("/messages"))
        if known := first_known(home, [Upstream(address, model) for model in models], store):
            return known.model
    return ""


def _findings(upstream: Upstream) -> object:
    return upstream.proved, upstream.refuted, upstream.lookback
