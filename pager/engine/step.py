"""What the engine makes of one request, and of its response."""

from dataclasses import dataclass, field

from pager.cache import Usage
from pager.engine.records import Conversation, Record
from pager.engine.savings import Forecast, scaled
from pager.history import Block, Message, Request
from pager.models import Model

_NEARLY = 0.8


@dataclass(slots=True)
class Step:
    request: Request
    model: Model
    time: float
    conversation: Conversation
    record: Record
    tools: list[Block]
    messages: list[Message]
    markers: dict[int, int]  # all of them, by position in the view's prompt
    forecast: Forecast
    forecast_without: Forecast | None
    lengthened: bool = False  # we ask for a longer time to live than the client did
    off: bool = False  # the user has frozen its plan
    collection: str = ""  # the reason for it
    uncollected: Forecast | None = None  # the view as it was before that
    pages_out: int = 0  # that left at this step
    faults: dict[str, int] = field(default_factory=dict)
    faulted_files: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def collection_effect(self, reported: Usage | None) -> tuple[float, int]:
        """What its collection added to the cost and took from the context."""
        if not self.uncollected:
            return 0.0, 0
        scale = reported.context / max(self.forecast.usage.context, 1) if reported else self.conversation.scale
        before, after = scaled(self.uncollected.usage, scale), scaled(self.forecast.usage, scale)
        return self.model.cost(after) - self.model.cost(before), before.context - after.context

    @property
    def is_outgrowing(self) -> bool:
        """Whether the history is too long to be sent without us, or soon will be."""
        tokens = self.forecast_without.usage.context * self.conversation.scale if self.forecast_without else 0
        return bool(self.record.plan.out) and tokens > _NEARLY * self.model.window


@dataclass(frozen=True, slots=True)
class Outcome:
    retry: bool = False  # we have stepped back, and the client should send the request again
    cost_without: float = 0.0
    context_without: int = 0
    failure: str = ""
    unpaged: Usage | None = None
    tripped: str = ""  # why this call has opened the circuit breaker, if it has
