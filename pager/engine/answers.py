"""The trap: putting pages where the client could only say "no such tool" or "file unchanged"."""

from collections.abc import Callable, Iterator

from pager import traits
from pager.dialects.base import Dialect
from pager.engine.pages import Entry
from pager.engine.plan import Answer, PageKey, Plan
from pager.engine.recall import Recall
from pager.engine.table import PageTable


def answer_faults(
    dialect: Dialect, table: PageTable, plan: Plan, settled: int, earlier: Callable[[], Iterator[PageTable]]
) -> dict[PageKey, Answer]:
    """For the results after call `settled`, which no view has held yet."""
    answers = {}
    for entry in table.since(settled):
        if entry.key in plan.answers or entry.key in plan.out:
            continue
        recall = Recall(table, earlier, entry.born)
        if entry.action == "recall" and (trap := _trap(entry)) is not None:
            found, replaced = recall.answer(entry.call.arguments), trap
        elif entry.unchanged and (page := table.faults.referent(entry)) and page.key in plan.out:
            pointer = traits.UNCHANGED.match(entry.result.text)
            assert pointer
            found, replaced = recall.page(page), pointer[0]
        else:
            continue
        answers[entry.key] = Answer.of([dialect.text(found.text), *found.media], replaced)
    return answers


def _trap(entry: Entry) -> str | None:
    """The client's text that the page replaces. None if a person refused the call."""
    text = entry.result.text
    if trap := traits.TRAP.match(text):
        return trap[0]
    if traits.is_personal(text.partition("<system-reminder>")[0]):
        return None
    reminder = traits.REMINDER.search(text)
    return text[: reminder.start()] if reminder else text
