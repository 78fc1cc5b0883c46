"""The trap: putting pages where the client could only say "no such tool" or "file unchanged"."""

from collections import Counter
from collections.abc import Callable, Iterator

from pager import traits
from pager.dialects.base import Dialect
from pager.engine.pages import Entry
from pager.engine.plan import Answer, PageKey, Plan
from pager.engine.recall import ProjectRecall, Recall
from pager.engine.table import PageTable

MAX_ANSWERS = 128  # in one request
_WINDOW_SHARE = 0.5  # for the answers to one reply: they are the newest exchange, which no collection can shrink
_TOO_MUCH = "Too much was asked for at once. It is intact: recall it again, alone or with offset and limit."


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
        found = recall.page(page) if page else recall.answer(entry.call.arguments)
        parts = [dialect.text(found.text), *found.media]
        tokens = sum([part.tokens for part in parts])
        if not spent[entry.born] or spent[entry.born] + tokens <= _WINDOW_SHARE * window:
            spent[entry.born] += tokens
            answers[entry.key] = Answer.of(parts, replaced)
    return answers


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
