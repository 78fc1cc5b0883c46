"""`--shadow`: the engine plans as usual, but the history goes upstream as it came.

The API then reports the usage without us, and the usage with us is the estimate.
"""

import threading
from dataclasses import replace

from pager.cache import Usage
from pager.dialects.base import Reply
from pager.engine import savings
from pager.engine.engine import Engine
from pager.engine.in_memory import MemoryRecords
from pager.engine.records import Conversation, Record
from pager.engine.step import Step
from pager.events import Estimate
from pager.tools.usage import ToolUse

_RECALL_OUTPUT = 80  # tokens
KEPT = 200  # conversations


class ShadowRecords(MemoryRecords):
    """Plans that were never sent must not reach the store, where another proxy would take them for sent.

    Messages are not kept: only a recall would read them. Nor are conversations that have long been idle.
    """

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()

    def note(self, record: Record | Conversation | ToolUse) -> None:
        with self._lock:
            super().note(record)
            self.links.clear()
            if len(self.conversations) > 2 * KEPT:
                self._keep({each.id for each in sorted(self.conversations.values(), key=lambda c: c.used)[-KEPT:]})

    def _keep(self, names: set[str]) -> None:
        self.conversations = {name: each for name, each in self.conversations.items() if name in names}
        self.uses = {name: use for name, use in self.uses.items() if name in names}
        self.heads = {key: head for key, head in self.heads.items() if head.conversation in names}
        self.lanes = {key: latest for key, latest in self.lanes.items() if latest.conversation in names}
        self.changes = {key: change for key, change in self.changes.items() if key[0] in names}


def estimate(engine: Engine, step: Step, reply: Reply) -> Estimate | None:
    """For the call with paging. Each fault that the engine noticed is charged a recall of a page of the mean size."""
    if not (reported := reply.usage) or not reported.context or not (history := step.forecast_without):
        return None
    view, model = step.forecast, step.model
    usage = savings.scaled(view.usage, reported.context / max(history.usage.context, 1))
    engine.settle(step, 200, replace(reply, usage=usage))
    cost, context = savings.without_us(reported, history, view, model, edited=False)
    page = max(reported.context - context, 0) // max(len(step.record.plan.out), 1)
    recall = model.cost(Usage(read=context, write_1h=page, output=_RECALL_OUTPUT))
    return Estimate(cost + recall * bool(step.faults), context)
