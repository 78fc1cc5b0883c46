"""What the user may set of the engine's behaviour, whatever the policy. None of it can alter a stored plan."""

from typing import Literal

import msgspec

from pager.engine.pages.pins import Pins
from policies.parameters import Count

type Retiming = Literal["none", "last", "all"]
type Deferring = Literal["none", "mcp", "seldom", "all"]
"""Tools: those of servers; also the built-in ones that few people call; also any that this user never calls."""


class Paging(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How pages leave and are cached, whichever policy chooses them."""

    retime: Retiming = "none"  # the cache markers whose time to live is ours to choose
    markers_only: bool = False  # the model reads exactly what the agent sent
    keep_calls: bool = False  # only results leave, as in auto mode
    fold: Literal["large", "all"] = "large"  # the tool calls that may leave. With "all" the model's words go along
    log_tokens: Count = 0  # a command's output is cut to about this size on arrival; 0 cuts nothing
    defer: Deferring = "none"
    defer_tokens: Count = 10_000  # fewer than this are not worth a search


class Options(Paging, frozen=True, kw_only=True):
    """All that the engine is told of the user's config."""

    max_context: int = 0  # tokens; 0 leaves the model's window as the only ceiling
    pins: Pins = Pins()
    holdout: float = 0.0  # the share of new sessions that are left untouched, as a control group


PLAIN = Options()
