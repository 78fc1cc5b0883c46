"""Which of the model's thinking an edit spoils, and which a collection sheds. No other module knows these rules.

A model that *binds* thinking signs it together with everything before it. An edit spoils all the thinking after it,
and the API rejects a request that still has that. Undoing an edit is an edit too.

A model that *sheds* thinking lets it be left out of a reply that stays. A collection rewrites those replies anyway,
so it sheds what it can. Where thinking is not bound, the running turn keeps its own, since the model is still using it.
"""

from collections.abc import Container, Sequence
from typing import NamedTuple

import msgspec

from pager.core.models import Model
from pager.engine.plan.decisions import Decisions
from pager.engine.plan.parts import Ranges


class Thought(NamedTuple):
    """A block of thinking in a view."""

    position: int  # in the prompt
    call: int
    tokens: int


def might_be_unbound(model: Model) -> bool:
    """Whether it is worth a try to keep its thinking through an edit. An unknown model is only taken to bind it."""
    return model.assumed or not model.binds_thinking


class Thinking(msgspec.Struct, frozen=True):
    """The rules, as they apply to one request."""

    model: Model
    replies: int  # in its history
    turn_began: int = 1  # the first call of the running turn, which only collections need

    def left_out(self, decisions: Decisions, *, keeping: bool = False) -> Ranges:
        """What a change must leave out: the thinking that it names itself, and all that it spoils.

        With `keeping`, changed messages spoil nothing. Only replay can do that, to imitate other systems.
        """
        if keeping and not decisions.changes_preamble:
            return decisions.thinking
        first = decisions.first_affected(self.replies + 1)
        if not (spoilt := self._bound_from(first)):
            return decisions.thinking
        return (*[each for each in decisions.thinking if each[0] < first], *spoilt)

    def of_lost_view(self) -> Ranges:
        """The thinking that is bound to a view which can't be rendered again."""
        return self._bound_from(1)

    def of_coming_reply(self) -> Ranges:
        """The thinking of the reply to this request, if it will be bound."""
        return ((self.replies + 1, self.replies + 1),) if self.model.binds_thinking else ()

    def inherited(self, moved: Ranges, *, is_same_view: bool) -> Ranges:
        """What a reshaped history leaves out. `moved` is what its donor left out, in the new numbers."""
        if not self.model.sheds_thinking or not self.replies:
            return ()
        return moved if is_same_view else ((1, self.replies),)

    def kept_by_another_model(self, thoughts: Sequence[Thought], collected: int) -> Ranges:
        """The thinking from before the last collection, if this model would refuse it."""
        if self.model.binds_thinking and thoughts and thoughts[0].call < collected:
            return ((thoughts[0].call, collected - 1),)
        return ()

    def is_in_progress(self, thoughts: Sequence[Thought], reply_began: int) -> bool:
        """Whether an edit now would take from the model the reasoning that it is in the middle of."""
        if self._is_turn_start or not self.model.binds_thinking:
            return False
        return bool(thoughts) and thoughts[-1].call >= reply_began

    @property
    def is_shed(self) -> bool:
        """Whether a collection takes thinking out of the replies that stay."""
        return self.model.sheds_thinking

    def sheddable(self, thoughts: Sequence[Thought]) -> Sequence[Thought]:
        """The thoughts that some collection could take out."""
        return thoughts if self.is_shed else ()

    def leaving(self, thoughts: Sequence[Thought], first: int, folded: Container[int]) -> Sequence[Thought]:
        """The thoughts that go in a collection which rewrites the view from call `first`, and folds these calls."""
        if self.model.binds_thinking:
            return thoughts
        finished = range(first, self.turn_began) if self.model.sheds_thinking else range(0)
        return [thought for thought in thoughts if thought.call in finished or thought.call in folded]

    def shed_from(self, first: int) -> Ranges:
        """What a collection leaves out, if it changes the view from call `first`."""
        last = self.replies if self.model.binds_thinking else self.turn_began - 1
        return ((first, last),) if first <= last and self.model.sheds_thinking else ()

    @property
    def _is_turn_start(self) -> bool:
        return self.turn_began == self.replies + 1

    def _bound_from(self, first: int) -> Ranges:
        return ((first, self.replies),) if self.model.binds_thinking and first <= self.replies else ()
