"""What is worth keeping at hand between one request of a conversation and the next."""

from collections.abc import Iterator, Sequence

from pager.core.history import Block, Link
from pager.dialects.base import Dialect
from pager.engine.pages.forgotten import NOTHING_FORGOTTEN
from pager.engine.pages.table import PageTable
from pager.engine.plan.decisions import Decisions
from pager.engine.plan.parts import Deferral
from pager.engine.plan.plan import NO_PLAN, Change, Plan
from pager.engine.render.baseline import Baseline
from pager.engine.render.view import View
from pager.engine.state.records import Records, read_back
from pager.engine.state.tool_usage import ToolUsage


class Branch:
    """The view, the baseline and the page table of the last request, which the next one extends.

    It is only a cache: any request may be given any branch, or a new one, and gets the same view. But it knows what
    the records were when it read them, so its owner drops it when something has been erased from them.
    """

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._conversation = ""
        self._forgotten = NOTHING_FORGOTTEN
        self._earlier: dict[bytes, PageTable] = {}
        self._read: dict[bytes, Block] = {}  # their blocks, most of which several of them have
        self.view = View(dialect)
        self.baseline = Baseline(dialect)
        self.table = PageTable(dialect)
        self.tool_usage: ToolUsage | None = None  # as it was last recorded
        self.noted_tools: tuple[Sequence[Block], Deferral | None] = (), None  # the client's and the plan's, then

    def enter(self, records: Records, conversation: str) -> None:
        """Make ready for a request of this conversation."""
        if conversation != self._conversation:
            self._conversation, self._forgotten = conversation, records.forgotten(conversation)
            self.table, self._earlier, self._read = self._new_table(), {}, {}

    def follow(self, history: Sequence[Link], plan: Plan, *, anew: bool = False) -> PageTable:
        """Bring the table up to this history and plan, and return it."""
        table, self.table = self.table, self._new_table()  # an exception must not leave half a table
        if anew or not table.leads_to(history, plan):
            table = self._new_table()
        table.follow(history, plan)
        self.table = table
        return table

    def earlier(self, records: Records, conversation: str, heads: Sequence[bytes]) -> Iterator[PageTable]:
        """The pages of the replaced histories with these heads, newest first, read when they are first needed."""
        self._earlier = {head: table for head, table in self._earlier.items() if head in heads}
        for index, head in enumerate(heads):
            if head not in self._earlier:
                table = self._new_table()
                bare = NO_PLAN.then(Change.of(Decisions(earlier=tuple(heads[index + 1 :])), anchor=(0, "")))
                table.follow(read_back(self._dialect, records.history(conversation, head), self._read), bare)
                self._earlier[head] = table
            yield self._earlier[head]

    def _new_table(self) -> PageTable:
        return PageTable(self._dialect, self._forgotten)
