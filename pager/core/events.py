"""What is told of each request: to the log, to the launcher and to the store. It holds no text and no credential."""

import msgspec

from pager.core.cache import Usage
from pager.core.experiment import Work
from pager.core.quotas import Quota

# Reasons for leaving a request untouched that are part of normal work, as for a session's title or a count of tokens.
NO_TOOLS = "the request has no tools"
NO_CONVERSATION = "it is a side request, and no part of a conversation"
ROUTINE = (NO_TOOLS, NO_CONVERSATION)


class Estimate(msgspec.Struct, frozen=True):
    cost: float
    context: int


class Expiry(msgspec.Struct, frozen=True, array_like=True):
    """What the next call's input will be billed, if it comes more than `after` seconds after this one."""

    after: int
    tokens: int  # that must be written to the cache again
    cost: float


class Event(msgspec.Struct, omit_defaults=True):
    time: float
    path: str  # without its query
    status: int = 0  # 0 if no response came
    model: str = ""
    user: str = ""  # of a gateway
    session: str = ""
    main: bool = False  # it is a step of the session's own agent, and no subagent's or side request
    conversation: str = ""
    call: int = 0  # its number in the history
    head: str = ""  # of that history, and the id of its plan: enough to render the view again
    plan: str = ""
    untouched: str = ""  # why the request went on as it came; empty if the engine was free to edit it
    edits: list[str] = []  # the ways in which the view differs from it; see pager/engine/plan/edits.py
    collection: str = ""  # the reason for the collection that this request made, if it made one
    collection_price: float = 0.0  # an estimate of what that added to this request's cost; may be negative
    tokens_out: int = 0  # and of what it took from the context
    pages_out: int = 0
    faults: dict[str, int] = {}  # by kind
    failures: list[str] = []  # what went wrong on our side, in words for people
    warnings: list[str] = []  # what its user should know about this conversation, as it is now
    usage: Usage | None = None  # as the API reported it, for the request's prompt
    further: Usage | None = None  # and for the other iterations of the response, such as an advisor's
    missed: int = 0  # tokens that should have been read from the cache, and that we answer for
    cost: float = 0.0  # of all that usage
    cost_without: float = 0.0  # an estimate: the same call without us; 0 for a recall's round trip
    context_without: int = 0
    effects: dict[str, float] = {}  # the difference of the two costs, by its causes; see effects.py
    expiries: list[Expiry] = []  # of a main call's cache, the earliest first. They are estimates
    assumed_prices: bool = False  # the model is unknown: costs give a ratio, and are not dollars
    subscription: bool = False  # nor are they for one who pays by the month
    quotas: dict[str, Quota] = {}
    added_ms: float = 0.0
    counting: bool = False  # it only asked for a count of tokens
    paused: str = ""  # who keeps this conversation from collecting: "user" or "breaker"
    tripped: bool = False  # this call has opened the circuit breaker
    shadow: Estimate | None = None  # under --shadow, the same call with paging; collections and faults are imagined
    work: Work | None = None  # only in the two groups of the experiment

    @property
    def in_dollars(self) -> bool:
        return not (self.assumed_prices or self.subscription)
