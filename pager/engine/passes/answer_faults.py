"""The trap: putting pages where the client could only say "no such tool" or "file unchanged"."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from pager.core import traits
from pager.engine.pages.entry import Entry
from pager.engine.pages.recall import Recall
from pager.engine.plan.edits import Edit
from pager.engine.plan.parts import Answer
from pager.engine.planning.interface import PlanPass
from pager.engine.planning.proposal import Proposal
from pager.engine.planning.situation import Situation

MAX_ANSWERS = 128  # in one request
_WINDOW_SHARE = 0.5  # for the answers to one reply: they are the newest exchange, which no collection can shrink
_TOO_MUCH = "Too much was asked for at once. It is intact: recall it again, alone or with offset and limit."


class _Unanswered(NamedTuple):
    """A result that should be a page."""

    entry: Entry
    replaced: str  # the client's text that the page replaces
    referent: Entry | None = None  # the page that the client pointed to, if it was no recall


class AnswerFaults(PlanPass):
    """Answers each recall, and each "file unchanged" about a page that is out."""

    edit = Edit.ANSWERS
    required = True

    def propose(self, situation: Situation) -> Proposal | None:
        dialect, faults = situation.dialect, list(_unanswered(situation))
        answers = {fault.entry.key: Answer.of([dialect.text(_TOO_MUCH)], fault.replaced) for fault in faults}
        spent: Counter[int] = Counter()  # tokens, by call
        for entry, replaced, referent in faults[-MAX_ANSWERS:]:
            recall = Recall(
                situation.table,
                situation.earlier_tables,
                entry.born,
                situation.project_recall,
                among_agents=bool(situation.request.caller.agent),
            )
            found = recall.page(referent) if referent else recall.answer(entry.tool_call.arguments)
            parts = [dialect.text(found.text), *found.media]
            tokens = sum([part.tokens for part in parts])
            if not spent[entry.born] or spent[entry.born] + tokens <= _WINDOW_SHARE * situation.model.window:
                spent[entry.born] += tokens
                answers[entry.key] = Answer.of(parts, replaced)
        return Proposal(answers=answers) if answers else None


def trapped(entry: Entry) -> str | None:
    """The client's text that our answer to a tool of ours replaces. None if a person refused the tool call."""
    text = entry.result.text
    if trap := traits.TRAP.match(text):
        return trap[0]
    if traits.is_personal(text.partition("<system-reminder>")[0]):
        return None
    return traits.before_reminder(text)


def _unanswered(situation: Situation) -> Iterator[_Unanswered]:
    for entry in situation.unsent():
        if entry.action == "recall" and (trap := trapped(entry)) is not None:
            yield _Unanswered(entry, trap)
        elif entry.unchanged and (page := situation.table.faults.referent(entry)) and page.key in situation.plan.out:
            pointer = traits.UNCHANGED.match(entry.result.text)
            assert pointer
            yield _Unanswered(entry, pointer[0], page)
