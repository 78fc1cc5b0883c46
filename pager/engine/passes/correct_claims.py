"""After an edit, Claude Code tells the model that the file is current in its context. It can't know what is out."""

from pager.core import traits
from pager.engine.pages.entry import Entry
from pager.engine.plan.edits import Edit
from pager.engine.plan.parts import Answer
from pager.engine.planning.interface import PlanPass
from pager.engine.planning.proposal import Proposal
from pager.engine.planning.situation import Situation

_INSTEAD = "(your earlier reading of this file is paged out: read it again before you edit another part)"


class CorrectClaims(PlanPass):
    """Takes that claim back where the file's reading is out: as the result arrives, or in a collection before it."""

    edit = Edit.ANSWERS
    required = True

    def propose(self, situation: Situation) -> Proposal | None:
        plan, answers = situation.plan, {}
        if not plan.out or situation.is_retry:
            return None
        has_collected = plan.collected == situation.replies + 1
        for entry in situation.table.since(situation.view.frontier.call) if has_collected else situation.arrived():
            claim = traits.CURRENT_IN_CONTEXT.search(entry.result.text) if entry.action == "edit" else None
            if claim and entry.key not in plan.answers and _has_lost_its_file(situation, entry):
                text = situation.dialect.text(entry.result.text[: claim.start()] + _INSTEAD)
                answers[entry.key] = Answer.of([text], entry.result.text[: claim.end()])
        return Proposal(answers=answers) if answers else None


def _has_lost_its_file(situation: Situation, edit: Entry) -> bool:
    """Whether the newest page that showed the file is out. What a write showed stays with its tool call."""
    pages = situation.table.faults.files.get(edit.file, [])
    showing = [page for page in pages if page.action != "edit" and not (page.error or page.unchanged)]
    out = situation.plan.out.get(showing[-1].key) if showing else None
    return out is not None and (out.run > 0 or showing[-1].action != "write")
