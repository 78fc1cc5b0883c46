"""The trap: putting pages where the client could only say "no such tool" or "file unchanged"."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from pager.core import traits
from pager.core.history import Block
from pager.engine.pages.entry import Entry
from pager.engine.pages.recall import MAX_CHARACTERS, Recall
from pager.engine.plan.edits import Edit
from pager.engine.plan.parts import Answer
from pager.engine.planning.collector import Collector
from pager.engine.planning.interface import PlanPass
from pager.engine.planning.proposal import Proposal
from pager.engine.planning.situation import Situation
from pager.engine.state.tool_usage import RECENT

MAX_ANSWERS = 128  # in one request
_WINDOW_SHARE = 0.5  # for the answers to one reply: they are the newest exchange, which no collection can shrink
_MARGIN = 0.9
_LEAST_ROOM = 1000  # tokens; an answer gets so many even where nothing fits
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
        if not faults:
            return None
        answers = {fault.entry.key: Answer.of([dialect.text(_TOO_MUCH)], fault.replaced) for fault in faults}
        spent: Counter[int] = Counter()  # tokens, by call
        room, among_agents = _room(situation), _is_among_agents(situation)
        for fault in faults[-MAX_ANSWERS:]:
            born = fault.entry.born
            share = _WINDOW_SHARE * situation.model.window if spent[born] else room
            if parts := _fitting(situation, fault, min(room, share) - spent[born], among_agents=among_agents):
                spent[born] += sum([part.tokens for part in parts])
                answers[fault.entry.key] = Answer.of(parts, fault.replaced)
        return Proposal(answers=answers)


def _room(situation: Situation) -> float:
    """The tokens that the window and the user's ceiling would take, once all that may leave had left."""
    limit = min(situation.model.window, situation.options.max_context or math.inf)
    room = situation.estimated(int(limit)) - situation.view.tokens
    if situation.may_edit:
        room += sum([entry.tokens for entry in Collector(situation, forced=True).candidates])
    return max(_MARGIN * room, _LEAST_ROOM)


def _fitting(situation: Situation, fault: _Unanswered, room: float, *, among_agents: bool) -> list[Block]:
    """The answer, or as much of its start as fits in so many tokens. Empty if nothing worth having does."""
    most = MAX_CHARACTERS
    for _ in range(3):
        recall = Recall(
            situation.table,
            situation.earlier_tables,
            fault.entry.born,
            situation.project_recall,
            among_agents=among_agents,
            most=most,
        )
        found = recall.page(fault.referent) if fault.referent else recall.answer(fault.entry.tool_call.arguments)
        parts = [situation.dialect.text(found.text), *found.media]
        if (tokens := sum([part.tokens for part in parts])) <= room:
            return parts
        most = int(_MARGIN * min(most, len(found.text)) * room / tokens)
        if most < _LEAST_ROOM:
            break
    return []


def _is_among_agents(situation: Situation) -> bool:
    """Whether agents may have worked in this session of which its own history tells nothing."""
    caller = situation.request.caller
    if caller.agent or not caller.session:
        return bool(caller.agent)
    others = {each.agent for each in situation.setup.records.recent(RECENT) if each.session == caller.session} - {""}
    return len(others) > len([entry for entry in situation.table.entries if entry.action == "delegate"])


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
