"""All that a pass can see of one request."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

from pager.core.history import Purpose, Request
from pager.core.models import Model
from pager.dialects.base import Deferring, Dialect
from pager.engine.pages.entry import Entry
from pager.engine.pages.pins import Pinned
from pager.engine.pages.recall import ProjectRecall
from pager.engine.pages.table import PageTable
from pager.engine.plan.edits import Edit
from pager.engine.plan.plan import Plan
from pager.engine.plan.thinking import Thinking
from pager.engine.plan.wording import PROJECT_WORDING, WORDING
from pager.engine.planning.options import Options
from pager.engine.planning.recall_tool import RecallTool
from pager.engine.render.view import View
from pager.engine.state.beliefs import Beliefs
from pager.engine.state.branch import Branch
from pager.engine.state.lineage import Lineage
from pager.engine.state.outlook import Pauses
from pager.engine.state.project import Memory
from pager.engine.state.records import Conversation, Known, Records
from pager.engine.state.trial import Trial
from pager.engine.state.upstreams import Quirk
from pager.search.tools.finder import Finder
from policies import Policy

_HEADROOM = 0.97  # of a limit: our sizes are estimates


@dataclass(frozen=True, slots=True)
class Setup:
    """What an engine is given once, for all its requests."""

    dialect: Dialect
    records: Records
    policy: Policy
    options: Options
    finder: Finder
    memory: Memory | None
    live: bool  # if not, a step's messages lack our markers and no saving is worked out. Replay needs neither
    in_shadow: bool  # the history is sent instead: nothing in it is our doing, and the client compacts for itself


@dataclass
class Situation:
    """One request while it is being planned. Passes read it, and only the planner changes it.

    `plan`, `view` and `table` always include what the earlier passes have proposed.
    """

    setup: Setup
    request: Request
    lineage: Lineage
    branch: Branch
    beliefs: Beliefs
    known: Known
    off: bool = False  # the plan is frozen, by the user or because the conversation is in the control group
    failures: list[str] = field(default_factory=list)  # for the user. A pass may add to it

    @property
    def dialect(self) -> Dialect:
        """The wire format, which makes any block that a pass needs."""
        return self.setup.dialect

    @property
    def options(self) -> Options:
        """The user's choices."""
        return self.setup.options

    @property
    def model(self) -> Model:
        """The model, with the window and the rules that this upstream has shown it to have."""
        return self.beliefs.model

    @property
    def trial(self) -> Trial | None:
        """How this request must differ from its last attempt, if the API has rejected that."""
        return self.beliefs.trial

    @property
    def conversation(self) -> Conversation:
        """The conversation's record, as it was before this request."""
        return self.beliefs.conversation

    @property
    def plan(self) -> Plan:
        """The plan so far."""
        return self.branch.view.plan

    @property
    def view(self) -> View:
        """What would go upstream under that plan."""
        return self.branch.view

    @property
    def table(self) -> PageTable:
        """The pages of the history."""
        return self.branch.table

    @cached_property
    def replies(self) -> int:
        """The number of the newest call that has been answered. This request is the next."""
        return self.request.history[-1].replies

    @property
    def is_retry(self) -> bool:
        """Whether this very history has been sent before, and so should get the view that it got then."""
        return self.lineage.head is not None

    @property
    def only_counts(self) -> bool:
        """Whether the request asks for a count of tokens, and so must leave nothing behind."""
        return self.request.caller.purpose is Purpose.COUNT

    @property
    def may_edit(self) -> bool:
        """Whether the user lets us change what the model reads."""
        return not (self.off or self.options.markers_only)

    @property
    def may_add_calls(self) -> bool:
        """Whether the upstream takes a tool call that the model did not make."""
        return Quirk.REFUSES_OUR_CALLS not in self.beliefs.quirks

    @cached_property
    def is_paused(self) -> bool:
        """Whether the circuit breaker is open."""
        return self.conversation.breaker.is_open(self.beliefs.now)

    @property
    def pauses(self) -> Pauses:
        """The conversation's calls and pauses, with the gap before this request."""
        conversation = self.conversation
        return conversation.pauses.after(self.beliefs.now - conversation.used, is_mid_thought=self.is_mid_thought)

    @property
    def is_mid_thought(self) -> bool:
        """Whether an edit now would take from the model the reasoning that it is in the middle of."""
        return self.thinking.is_in_progress(self.view.thoughts, self.table.reply_began)

    @property
    def room(self) -> float:
        """How many more tokens, as we estimate them, the window would take."""
        return self.estimated(self.model.window) - self.view.tokens

    def estimated(self, limit: int) -> float:
        """A limit in reported tokens, as one in our estimated ones."""
        return limit * _HEADROOM / self.conversation.scale

    @property
    def thinking(self) -> Thinking:
        """The rules for this model's thinking."""
        return Thinking(self.model, self.replies, self.table.turn_began)

    @cached_property
    def can_defer(self) -> bool:
        """Whether a deferred tool would be accepted."""
        if Quirk.REFUSES_DEFERRED in self.beliefs.suspected:
            return False
        return self.model.defers_tools and self.request.caching == "marked" and isinstance(self.dialect, Deferring)

    @cached_property
    def recall_tool(self) -> RecallTool:
        """How the recall tool would be added here."""
        wording = PROJECT_WORDING if self.project_recall else WORDING
        may_defer = self.can_defer and self.beliefs.allow(Edit.TOOLS)
        return RecallTool(self.request, wording, may_defer=may_defer, may_load=self.may_add_calls)

    @property
    def project_recall(self) -> ProjectRecall | None:
        """The search of the project's other conversations, if the user has turned that on."""
        memory = self.setup.memory
        if memory and memory.recalls and self.conversation.project:
            return partial(memory.recall, self.conversation)
        return None

    @cached_property
    def pinned(self) -> Pinned:
        """The pages that the user wants kept."""
        return Pinned(self.options.pins, frozenset(self.known.pinned), self.conversation.project)

    def unsent(self) -> list[Entry]:
        """The pages that no view has had yet, and that no pass has answered or taken out. None for a retry.

        They are usually the newest reply's. Of a history that we meet midway they are all.
        """
        is_cut_to_fit = self.trial is not None and self.trial.window > 0  # its answers have been taken back
        if self.is_retry and not is_cut_to_fit:
            return []
        plan, entries = self.plan, self.table.since(self.replies - 1 if self.is_retry else self.lineage.recorded)
        return [entry for entry in entries if entry.key not in plan.answers and entry.key not in plan.out]

    def arrived(self) -> list[Entry]:
        """The unsent pages of the newest reply. To change their results costs neither cache nor thinking."""
        return [entry for entry in self.unsent() if entry.born == self.replies]

    def earlier_tables(self, heads: Sequence[bytes] = ()) -> Iterator[PageTable]:
        """The pages of the histories that the client replaced, newest first: the plan's, or those with these heads."""
        return self.branch.earlier(self.setup.records, self.conversation.id, heads or self.plan.earlier)
