"""The trap: putting pages where the client could only say "no such tool" or "file unchanged"."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from pager.core import traits
from pager.core.history import Link
from pager.dialects.base import Dialect
from pager.engine.pages.entry import Entry
from pager.engine.pages.recall import ProjectRecall, Recall
from pager.engine.pages.table import PageTable
from pager.engine.plan.plan import Answer, PageKey, Plan
from pager.engine.plan.wording import RECALL

MAX_ANSWERS = 128  # in one request
_WINDOW_SHARE = 0.5  # for the answers to one reply: they are the newest exchange, which no collection can shrink
_TOO_MUCH = "Too much was asked for at once. It is intact: recall it again, alone or with offset and limit."
_REJECTED = (
    "The API rejected the request that brought this back. It is intact: recall it again. "
    "If that fails too, recall a part with offset and limit, or get it afresh."
)


def answer_faults(
    dialect: Dialect,
    table: PageTable,
    plan: Plan,
    settled: int,
    earlier: Callable[[], Iterator[PageTable]],
    window: int,
    project: ProjectRecall | None = None,
) -> dict[PageKey, Answer]:
    """For the results after call `settled`, which no view has held yet."""
    faults = list(_faults(table, plan, settled))
    answers = {entry.key: Answer.of([dialect.text(_TOO_MUCH)], replaced) for entry, replaced, _ in faults}
    spent: Counter[int] = Counter()  # tokens, by call
    for entry, replaced, page in faults[-MAX_ANSWERS:]:
        recall = Recall(table, earlier, entry.born, project)
        found = recall.page(page) if page else recall.answer(entry.tool_call.arguments)
        parts = [dialect.text(found.text), *found.media]
        tokens = sum([part.tokens for part in parts])
        if not spent[entry.born] or spent[entry.born] + tokens <= _WINDOW_SHARE * window:
            spent[entry.born] += tokens
            answers[entry.key] = Answer.of(parts, replaced)
    return answers


def withdraw_answers(dialect: Dialect, history: Sequence[Link], rejected: Plan, accepted: Plan) -> Plan:
    """The accepted plan, with a notice for each page that the rejected one brought back, and that may be the cause.

    Left with the client's "no such tool" or "file unchanged", the model would give up on the page.
    """
    asked = {tool_call.call_id for link in history for tool_call in link.message.tool_calls if tool_call.tool == RECALL}
    asked |= {each.call_id for link in history for each in link.message.results if traits.UNCHANGED.match(each.text)}
    notice = (bytes(dialect.text(_REJECTED).wire),)
    for change in reversed(rejected.since(accepted) or ()):
        if answers := {key: replace(was, parts=notice) for key, was in change.answers.items() if key[1] in asked}:
            accepted = accepted.then(replace(change, answers=answers))
    return accepted


def _faults(table: PageTable, plan: Plan, settled: int) -> Iterator[tuple[Entry, str, Entry | None]]:
    """Each with the client's text that its answer replaces, and with the page that the client pointed to."""
    for entry in table.since(settled):
        if entry.key in plan.answers or entry.key in plan.out:
            continue
        if entry.action == "recall" and (trap := trapped(entry)) is not None:
            yield entry, trap, None
        elif entry.unchanged and (page := table.faults.referent(entry)) and page.key in plan.out:
            pointer = traits.UNCHANGED.match(entry.result.text)
            assert pointer
            yield entry, pointer[0], page


def trapped(entry: Entry) -> str | None:
    """The client's text that the page replaces. None if a person refused the call."""
    text = entry.result.text
    if trap := traits.TRAP.match(text):
        return trap[0]
    if traits.is_personal(text.partition("<system-reminder>")[0]):
        return None
    reminder = traits.REMINDER.search(text)
    return text[: reminder.start()] if reminder else text
