"""The trap: putting pages where the client could only say "no such tool" or "file unchanged"."""

from collections import Counter
from collections.abc import Callable, Iterator

from pager import traits
from pager.dialects.base import Dialect
from pager.engine.pages import Entry
from pager.engine.plan import Answer, PageKey, Plan
from pager.engine.recall import Recall
from pager.engine.table import PageTable

_WINDOW_SHARE = 0.5  # for the answers to one reply: they are the newest exchange, which no collection can shrink
_TOO_MUCH = "Too much was asked for at once. It is intact: recall it again, alone or with offset and limit."


def answer_faults(
    dialect: Dialect,
    table: PageTable,
    plan: Plan,
    settled: int,
    earlier: Callable[[], Iterator[PageTable]],
    window: int,
) -> dict[PageKey, Answer]:
    """For the results after call `settled`, which no view has held yet."""
    answers = {}
    spent: Counter[int] = Counter()  # tokens, by call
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
        parts = [dialect.text(found.text), *found.media]
        tokens = sum([part.tokens for part in parts])
        if spent[entry.born] and spent[entry.born] + tokens > _WINDOW_SHARE * window:
            parts = [dialect.text(_TOO_MUCH)]
        else:
            spent[entry.born] += tokens
        answers[entry.key] = Answer.of(parts, replaced)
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
