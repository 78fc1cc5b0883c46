"""Beginning a plan from another: when the client has reshaped or replaced its history, or the user has erased pages."""

from msgspec.structs import replace

from pager.engine.pages import ledger
from pager.engine.pages.table import PageTable
from pager.engine.plan.plan import RENDERING, Change, Loading, Plan

MAX_EARLIER = 16  # replaced histories that recall can still see


def carry_over(donor: Plan, replaced: bytes, table: PageTable, replies: int) -> Change:
    """The first change of the new history's plan. `table` is that history's. Pages are matched by their ids."""
    earlier = (replaced, *donor.earlier)[:MAX_EARLIER]
    if not donor.wording and not donor.answers:  # it made no edit, so it has only what recall can reach
        return Change(rendering=RENDERING, anchor=table.anchor, calls_stay=donor.calls_stay, earlier=earlier)
    outs = {call_id: out for (_, call_id), out in donor.out.items()}
    answers = {call_id: answer for (_, call_id), answer in donor.answers.items()}
    born, anchor = donor.changes[donor.id].anchor
    shift = table.by_name[anchor].born - born if anchor in table.by_name else None
    newest = table.entries[-1].exchange if table.entries else None
    # A reshaping can move instructions into a result, which must then come back.
    leaving = {e for e in table.entries if e.tool_call.call_id in outs and not e.held and e.exchange is not newest}
    out = {}
    for entry in table.entries:
        if entry in leaving:
            was = replace(outs[entry.tool_call.call_id], left=outs[entry.tool_call.call_id].left + (shift or 0))
            whole = leaving.issuperset(entry.exchange.entries)
            out[entry.key] = was if whole or not was.run else replace(was, line=ledger.outcome(entry), run=0)
    if shift is None or donor.ended:
        thinking = [(1, replies)]  # whatever it was bound to is gone
    else:
        ranges = [span for change in donor.changes.values() for span in change.thinking]
        thinking = [(first + shift, last + shift) for first, last in ranges]
    return Change(
        rendering=RENDERING,
        anchor=table.anchor,
        collected=max(donor.collected + shift, 0) if shift is not None and donor.collected else 0,
        wording=donor.wording,
        loading=_moved(donor.loading, shift),
        out=out,
        answers={
            entry.key: answers[entry.tool_call.call_id] for entry in table.entries if entry.tool_call.call_id in answers
        },
        thinking=tuple(thinking),
        calls_stay=donor.calls_stay,
        earlier=earlier,
        # A history that starts afresh has no cache to lose, so its tools are decided anew.
        deferral=donor.deferral if replies else None,
        definitions=donor.definitions if replies else {},
    )


def successor(ended: Plan, replies: int, *, binds_thinking: bool) -> Change:
    """The first change of the plan that follows one which has ended.

    What was out stays out: to bring it back would send the erased text again, and might not fit the window.
    """
    spans = [span for change in ended.changes.values() for span in change.thinking]
    return Change(
        rendering=RENDERING,
        anchor=ended.changes[ended.id].anchor,
        collected=ended.collected,
        wording=ended.wording,
        loading=ended.loading,
        out=ended.out,
        answers=ended.answers,
        thinking=((1, replies),) if binds_thinking else tuple(spans),
        calls_stay=ended.calls_stay,
        earlier=ended.earlier,
        deferral=ended.deferral,
        definitions=ended.definitions,
    )


def _moved(loading: Loading | None, shift: int | None) -> Loading | None:
    """To the same place in the new history, or to its start if that place is unknown."""
    if not loading or not loading.before:
        return loading
    return replace(loading, before=1 if shift is None else max(loading.before + shift, 1))
