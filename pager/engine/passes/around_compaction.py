"""What the model is told when the client compacts: before it writes the summary, and when it goes on from that.

The summary is written from the view, and may call no tool. Afterwards the history has no trace of what is stored.
"""

from collections.abc import Iterable

from pager.core.history import Purpose
from pager.engine.pages import files, ledger
from pager.engine.pages.entry import Entry
from pager.engine.plan.edits import Edit
from pager.engine.plan.parts import Notice
from pager.engine.planning.interface import PlanPass
from pager.engine.planning.proposal import Proposal
from pager.engine.planning.situation import Situation

_BRIEFED = 8000  # tokens of pages that come back for the summary, at most
_LEAST_PART = 1000  # tokens
_LISTED = 20  # pages
_KEPT = 20  # replies; a history with more was reshaped, and not compacted


class BriefSummary(PlanPass):
    """Brings back the reports and tickets that are out, and says what a summary should do about the other pages."""

    edit = Edit.NOTICES
    pausable = False

    def propose(self, situation: Situation) -> Proposal | None:
        plan = situation.plan
        if situation.request.caller.purpose is not Purpose.SUMMARY or situation.is_retry:
            return None
        if not (plan.out and plan.wording and plan.wording.before_summary):
            return None
        room = min(_BRIEFED, situation.room - situation.request.max_output) if _may_call(situation) else 0
        pages = {}
        for entry in reversed(situation.table.entries):
            is_wanted = (entry.is_brief or entry.hint == "keep") and not (entry.superseded or entry.forgotten)
            if is_wanted and entry.key in plan.out and room >= min(entry.shown.tokens, _LEAST_PART):
                text = entry.shown.text
                if entry.shown.tokens > room:
                    text = f"{text[: int(len(text) * room / entry.shown.tokens)]}\n[The rest does not fit here.]"
                pages[entry.key] = f"Page {entry.handle}, {ledger.heading(entry)}:\n{text}"
                room -= entry.shown.tokens
        notice = Notice("Brought back for the summary:", pages, plan.wording.before_summary)
        return Proposal(notices={situation.replies + 1: notice})


class ListReplaced(PlanPass):
    """At the first request after a compaction, lists the pages from before it that the model is likeliest to want."""

    edit = Edit.NOTICES
    pausable = False

    def propose(self, situation: Situation) -> Proposal | None:
        plan, table = situation.plan, situation.table
        if not (situation.lineage.donor and plan.offers_recall and plan.wording and plan.wording.after_summary):
            return None
        if plan.notices or not situation.request.is_main or situation.replies > _KEPT:
            return None
        replaced = next(situation.earlier_tables())
        kept = {entry.tool_call.digest for entry in table.entries}
        gone = [entry for entry in replaced.entries if entry.tool_call.digest not in kept and not entry.forgotten]
        if not gone:
            return None
        words = plan.wording.after_summary
        if not _may_call(situation):
            return Proposal(notices={situation.replies + 1: Notice(closing=f"[{words}]")})
        lines = {entry.key: f"{entry.handle} {ledger.line(entry)}" for entry in _likeliest(gone)}
        return Proposal(notices={situation.replies + 1: Notice(f"{words} Among them:", lines)})


def _may_call(situation: Situation) -> bool:
    """Whether a tool call of ours may come next. With manual thinking, a turn must open with the model's own."""
    return situation.may_add_calls and not situation.request.manual_thinking


def _likeliest(entries: Iterable[Entry]) -> list[Entry]:
    """Reports and tickets, then one page of each file, then the rest. The newest are first among each."""
    whole = [entry for entry in entries if not (entry.unchanged or entry.is_cleared)]
    pages = [entry for entry in reversed(whole) if entry.action not in ("recall", "edit")]
    by_subject = {files.file_of(entry) or entry.handle: entry for entry in reversed(pages)}
    chosen = set(by_subject.values())
    newest = [entry for entry in pages if entry in chosen]
    return sorted(newest, key=lambda entry: (not entry.is_brief, not files.file_of(entry)))[:_LISTED]
