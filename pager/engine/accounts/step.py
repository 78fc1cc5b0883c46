"""What the engine makes of one request, and of its response."""

from dataclasses import dataclass, field

import msgspec

from pager.core.cache import Usage
from pager.core.experiment import Work
from pager.core.history import Block, Message, Request
from pager.core.models import Model
from pager.engine.plan.edits import Edit
from pager.engine.plan.plan import Change
from pager.engine.render.baseline import Compaction
from pager.engine.state.forecast import Forecast, Forecasts, scaled
from pager.engine.state.records import Conversation, Record
from pager.engine.state.trial import Trial
from pager.engine.state.upstreams import Life, Quirk, Upstream

_NEARLY = 0.8


@dataclass(slots=True)
class Step:
    """One request as it goes upstream, with all that is needed to judge its response."""

    request: Request
    model: Model
    time: float
    conversation: Conversation  # as it was before this request
    record: Record
    tools: list[Block]
    messages: list[Message]
    markers: dict[int, int]  # all of them, by position in the view's prompt
    edits: frozenset[str]  # those in force
    forecasts: dict[Life, Forecasts]  # first for the life that we believe in; after a pause, for the others too
    view_tokens: int  # by our estimate
    upstream: Upstream
    quirks: frozenset[Quirk]  # those of the upstream that we go by
    shared: int | None  # the key of the shared prefix, if the view has kept it
    compaction: Compaction | None = None  # the last that the client would have made without us
    compacting: Usage | None = None  # the request for its summary, if that would have come just before this one
    follows_repeats: bool = False  # the last call only fetched pages again, so without us the two would be one
    is_mid_thought: bool = False  # so no collection could have been made
    trial: Trial | None = None  # that it is on
    may_edit: bool = True  # the user lets us change what the model reads
    can_shrink: bool = False  # and some page could still leave
    in_shadow: bool = False  # the history is sent instead, so its usage is made up
    off: bool = False  # its plan is frozen, by the user or because it is in the control group
    work: Work = field(default_factory=Work)  # counted only in the two groups of the experiment
    collection: str = ""  # the reason for it
    uncollected: Forecast | None = None  # the view as it was before that
    pages_out: int = 0  # that left at this step
    faults: dict[str, int] = field(default_factory=dict)
    faulted_files: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def believed(self) -> Forecasts:
        """The forecasts for the life that we believe in."""
        return next(iter(self.forecasts.values()))

    @property
    def forecast(self) -> Forecast:
        """The forecast for the view."""
        return self.believed.view

    @property
    def forecast_without(self) -> Forecast | None:
        """The forecast for the baseline, if one was made."""
        return self.believed.baseline

    @property
    def is_held_out(self) -> bool:
        """Whether it is in the control group and has no edit. A required pass may make one even there."""
        return self.conversation.is_control and not self.edits

    @property
    def untried(self) -> list[Change]:
        """The changes of its plan that the API has not accepted yet."""
        return self.record.plan.after(self.record.head.fallback)

    @property
    def changes_tools(self) -> bool:
        """Whether we declare other tools than in the last request."""
        return any(change.changes_tools for change in self.untried)

    @property
    def has_thought(self) -> bool:
        """Whether the client's history has any thinking."""
        return any(link.message.thinking for link in reversed(self.request.history))

    @property
    def declares_deferred(self) -> bool:
        """Whether this is the first request with the recall tool, deferred."""
        return any(change.loading for change in self.untried)

    def collection_effect(self, reported: Usage | None) -> tuple[float, int]:
        """What its collection added to the cost and took from the context."""
        if not self.uncollected:
            return 0.0, 0
        scale = reported.context / max(self.view_tokens, 1) if reported else self.conversation.scale
        before, after = scaled(self.uncollected.usage, scale), scaled(self.forecast.usage, scale)
        return self.model.cost(after) - self.model.cost(before), before.context - after.context

    @property
    def is_outgrowing(self) -> bool:
        """Whether the history is too long to be sent without us, or soon will be."""
        if not self.forecast_without or Edit.PAGES not in self.edits:
            return False
        tokens = self.forecast_without.usage.context + (self.compaction.tokens if self.compaction else 0)
        return tokens * self.conversation.scale > _NEARLY * self.model.window


class Outcome(msgspec.Struct, frozen=True):
    """What a response meant for us."""

    retry: bool = False  # we have reverted, and the client should send the request again
    saved: float = 0.0  # dollars, against the baseline; negative for a loss
    tokens_saved: int = 0  # of the context
    is_round_trip: bool = False  # the model called only our tools, so without us there would have been no such call
    missed: int = 0  # tokens that should have been read from the cache, and that we answer for
    failure: str = ""
    unpaged: Usage | None = None  # an estimate of the usage if the history had been sent
    tripped: str = ""  # why this call has opened the circuit breaker, if it has
    learnt: tuple[Quirk, ...] = ()  # what this call has proved of the upstream
    window: int = 0  # that it has proved the upstream to have
