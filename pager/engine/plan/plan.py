"""Plans: the lasting decisions for one line of a conversation.

A plan is a chain of changes, and its id is a hash of them all. Nothing in it is ever recomputed, so neither new code
nor a new configuration can alter a view that has been sent.
"""

from collections.abc import Iterable
from typing import Self

import msgspec

from pager.core.history import digest
from pager.engine.plan.decisions import Decisions
from pager.engine.plan.parts import PageKey

RENDERING = 3  # the newest version in render/versions.py, which new conversations get


class Change(Decisions, frozen=True, omit_defaults=True, kw_only=True):
    """The decisions that one step adds to a plan, as they are stored."""

    rendering: int  # the newest version that its maker knew
    parent: bytes = b""
    anchor: PageKey = (0, "")  # the newest tool call when it was made, by which a reshaped history is recognised
    start: int = 0  # the view is the parent's up to the reply to this call
    reason: str = ""  # for a collection
    erased: bool = False  # `forget` has since blanked some of its text, which ends every plan that has it

    @classmethod
    def of(cls, decisions: Decisions, anchor: PageKey, start: int = 0, reason: str = "") -> Self:
        """A change that is made now."""
        return cls(**decisions.fields(), rendering=RENDERING, anchor=anchor, start=start, reason=reason)

    @property
    def is_from_later_release(self) -> bool:
        """Whether it may mean something that we can't render."""
        return self.rendering > RENDERING


class Plan(Decisions, frozen=True, kw_only=True, eq=False):
    """The sum of some changes. The plan of no changes renders a history as it is."""

    id: bytes = b""
    changes: dict[bytes, Change] = msgspec.field(default_factory=dict)  # oldest first, by the id of the plan each makes
    thoughtless: frozenset[int] = frozenset()  # the calls in `thinking`
    runs: int = 0  # the highest run number
    ended: bool = False  # it no longer renders the view that was sent, and only a successor may be used

    @property
    def rendering(self) -> int:
        """The version by which it is rendered: that under which its conversation was first edited."""
        return self.begun_under or RENDERING

    @property
    def anchor(self) -> PageKey:
        """The newest tool call when it was last changed."""
        return self.changes[self.id].anchor

    @property
    def offers_recall(self) -> bool:
        """Whether the model can see the recall tool."""
        return bool(self.wording) and (self.loading is None or self.loading.before > 0)

    def then(self, change: Change) -> "Plan":
        """The plan that a new change makes of this one."""
        change = msgspec.structs.replace(change, parent=self.id)
        return self.followed_by([(digest(msgspec.msgpack.encode(change)), change)])

    def followed_by(self, changes: Iterable[tuple[bytes, Change]]) -> "Plan":
        """The plan that stored changes make of this one. Their ids are not computed again, so their format can grow."""
        added = dict(changes)
        total, thoughtless, runs = self.decisions(), set(self.thoughtless), self.runs
        for change in added.values():
            total = total.plus(change)
            if not total.begun_under:
                total = msgspec.structs.replace(total, begun_under=change.rendering)
            for first, last in change.thinking:
                thoughtless.update(range(first, last + 1))
            runs = max([runs, *[out.run for out in change.out.values()]])
        return Plan(
            **total.fields(),
            id=next(reversed(added), self.id),
            changes=self.changes | added,
            thoughtless=frozenset(thoughtless),
            runs=runs,
            ended=self.ended or any(change.erased for change in added.values()),
        )

    def since(self, ancestor: "Plan") -> list[Change] | None:
        """The changes that lead here from `ancestor`, newest first. None if it is no ancestor."""
        if ancestor.id and ancestor.id not in self.changes:
            return None
        return self.after(ancestor.id)

    def after(self, ancestor: bytes) -> list[Change]:
        """The changes that follow the plan with this id, newest first. All of them, if it is no ancestor."""
        changes, plan_id = [], self.id
        while plan_id and plan_id != ancestor:
            changes.append(self.changes[plan_id])
            plan_id = changes[-1].parent
        return changes


NO_PLAN = Plan()
