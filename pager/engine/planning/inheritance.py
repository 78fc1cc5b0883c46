"""Beginning a plan from another: when the client has reshaped or replaced its history, or the user has erased pages."""

from msgspec.structs import replace

from pager.engine.pages import ledger
from pager.engine.pages.table import PageTable
from pager.engine.plan.decisions import Decisions
from pager.engine.plan.parts import Out, PageKey
from pager.engine.plan.plan import Plan
from pager.engine.planning.matching import matching
from pager.engine.planning.situation import Situation

MAX_EARLIER = 256  # replaced histories that recall can still see


def from_donor(situation: Situation, donor: Plan) -> Decisions:
    """The first decisions of a new history's plan. The situation's table must be that history's, under no plan."""
    table, thinking = situation.table, situation.thinking
    earlier = (situation.lineage.replaced, *donor.earlier)
    if len(earlier) > MAX_EARLIER:  # the oldest stays, since its pages' handles are of another kind
        earlier = (*earlier[: MAX_EARLIER - 1], earlier[-1])
    if not donor.edits:  # there is no view to keep, so it begins under today's rendering
        return replace(donor.decisions(), earlier=earlier, begun_under=0)

    def replaced() -> PageTable:
        return next(situation.earlier_tables(earlier))

    anchor = donor.anchor
    if donor.notices and not anchor[1] and table.entries:  # it has not changed since before its first tool call
        anchor = next((entry.key for entry in replaced().entries), anchor)
    pages = matching({*donor.out, *donor.answers, anchor}, replaced, table)
    shift = pages[anchor][0] - anchor[0] if anchor in pages else None
    moved = donor.decisions().moved(pages, shift)
    if not situation.replies:  # it has no cache to lose, so its tools are decided anew
        moved = moved.without_deferral()
    decisions = situation.recall_tool.inherited(moved, table.turn_began)
    has_lost_loading = moved.loading is not None and decisions.loading is None
    is_same_view = shift is not None and not donor.ended and not has_lost_loading
    return replace(
        decisions,
        out=_still_out(moved.out, table),
        thinking=thinking.inherited(moved.thinking, is_same_view=is_same_view),
        earlier=earlier,
    )


def from_ended(situation: Situation, ended: Plan) -> Decisions:
    """The first decisions of the plan that follows one which has ended.

    What was out stays out: to bring it back would send the erased text again, and might not fit the window.
    """
    return replace(ended.decisions(), thinking=situation.thinking.of_lost_view() or ended.thinking)


def _still_out(were_out: dict[PageKey, Out], table: PageTable) -> dict[PageKey, Out]:
    """A reshaping can move instructions into a result, which must then come back."""
    newest = table.entries[-1].exchange if table.entries else None
    leaving = [e for e in table.entries if e.key in were_out and not e.held and e.exchange is not newest]
    out = {entry.key: were_out[entry.key] for entry in leaving}
    for entry in leaving:
        if out[entry.key].run and any(other.key not in out for other in entry.exchange.entries):
            out[entry.key] = replace(out[entry.key], line=ledger.placeholder(entry), run=0)
    return out
