"""`--shadow`: the engine plans as usual, but the history goes upstream as it came.

The API then reports the usage without us, and the usage with us is the estimate.
"""

import threading
from dataclasses import replace

from pager.core.cache import Usage
from pager.core.events import Estimate
from pager.dialects.base import Reply
from pager.engine.accounts.savings import counterpart
from pager.engine.accounts.step import Step
from pager.engine.engine import Engine
from pager.engine.state.forecast import scaled
from pager.engine.state.records import Noted
from pager.engine.state.volatile import VolatileRecords

_RECALL_OUTPUT = 80  # tokens
_NOISE = 0.25  # a read that is within this share of the forecast is the one that was foreseen
KEPT = 200  # conversations


class ShadowRecords(VolatileRecords):
    """The records of a proxy in shadow, which last no longer than it does.

    Plans that were never sent must not reach the store, where another proxy would take them for sent.

    Messages are not kept: only a recall would read them. Nor are conversations that have long been idle.
    """

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()

    def note(self, record: Noted) -> None:
        with self._lock:
            super().note(record)
            self.links.clear()
            if len(self.conversations) > 2 * KEPT:
                self._keep({each.id for each in sorted(self.conversations.values(), key=lambda c: c.used)[-KEPT:]})

    def _keep(self, names: set[str]) -> None:
        self.conversations = {name: each for name, each in self.conversations.items() if name in names}
        self.usages = {name: use for name, use in self.usages.items() if name in names}
        self.by_key = {key: head for key, head in self.by_key.items() if head.conversation in names}
        self.lanes = {key: latest for key, latest in self.lanes.items() if latest.conversation in names}
        self.plans = {name: changes for name, changes in self.plans.items() if name in names}


def estimate(engine: Engine, step: Step, reply: Reply, cost: float) -> Estimate | None:
    """What a call would have cost with paging.

    Without, it had this `cost`. Each fault that the engine noticed is charged a recall of a page of the mean size.
    """
    if not (reported := reply.usage) or not reported.context or not (history := step.forecast_without):
        return None
    view, model = step.forecast, step.model
    scale = reported.context / max(history.usage.context, 1)
    engine.settle(step, 200, replace(reply, usage=scaled(view.usage, scale)))
    foreseen = round(history.usage.read * scale)
    expected = reported.read if abs(reported.read - foreseen) <= _NOISE * foreseen else foreseen
    paged = counterpart(reported, history, view, expected, shares_miss=True)
    cost += model.cost(paged) - model.cost(reported)
    if step.faults:
        page = max(reported.context - paged.context, 0) // max(len(step.record.plan.out), 1)
        cost += model.cost(view.written_as(page) + Usage(read=paged.context, output=_RECALL_OUTPUT))
    return Estimate(cost, paged.context)
