"""Proposals: what a pass asks the planner for."""

import enum

from pager.engine.plan.decisions import Decisions


class RecallNeed(enum.Enum):
    """What a proposal needs of the recall tool. The planner adds that, unless the plan has it already."""

    NONE = enum.auto()
    DECLARED = enum.auto()  # a tool call or a reference must be valid; the model need not see it
    OFFERED = enum.auto()  # the model must see it, from where the view changes
    PLAIN = enum.auto()  # it must stand among the other tools, and not be deferred


class Proposal(Decisions, frozen=True, kw_only=True):
    """Decisions that a pass wants added to the plan.

    It says only what should differ. The planner works out where the view changes and which thinking that spoils.
    """

    recall: RecallNeed = RecallNeed.NONE
    reason: str = ""  # for a collection
    keeps_thinking: bool = False  # see `Thinking.left_out`
