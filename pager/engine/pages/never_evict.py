"""What never leaves: a person's words, instructions, and whatever we don't understand."""

from pager.core import traits
from pager.core.history import Message
from pager.engine.pages import commands
from pager.engine.pages.entry import Entry
from pager.engine.pages.files import file_of


def is_ordinary(reply: Message, results: Message) -> bool:
    """Whether these two messages are an exchange that we understand in full."""
    answers = results.results
    if results.role != "user" or reply.opaque or results.opaque or results.blocks[: len(reply.tool_calls)] != answers:
        return False
    for block in reply.blocks + results.blocks:
        if block.opaque:
            return False
    asked = sorted([tool_call.call_id for tool_call in reply.tool_calls])
    return asked == sorted({answer.call_id for answer in answers})


def carries_instructions(text: str) -> bool:
    """Whether a result has a person's words, or a reminder that is not known to be disposable."""
    if traits.is_personal(text):
        return True
    if (first := text.find("<system-reminder>")) < 0:
        return False
    reminders = traits.REMINDER.finditer(text, max(first - 1, 0))  # the pattern is slow, and begins with the line's end
    return any(not traits.DISPOSABLE.match(text, reminder.end()) for reminder in reminders)


class NeverEvict:
    """Sets `held` on each page as it arrives, and clears it on those that the page outdates."""

    def __init__(self) -> None:
        self._until_outdated: dict[tuple[str, str], list[Entry]] = {}

    def note(self, entry: Entry) -> None:
        """Decide whether a new page is held, and release those that it outdates."""
        rule = traits.tool(entry.tool).holds
        if entry.held or rule == "always" or carries_instructions(entry.result.text):
            entry.held = True
        elif rule == "instructions":
            self._note_command(entry)
        elif entry.error:
            return
        elif rule == "newest":
            self._outdate(("tool", entry.tool), entry)
        elif rule == "task":
            self._note_task(entry)
        elif entry.action not in ("edit", "write") and traits.INSTRUCTION_FILE.search(file := file_of(entry)):
            if entry.whole:
                self._outdate(("file", file), entry)
            else:
                self._hold(("file", file), entry)

    def _note_command(self, entry: Entry) -> None:
        """One that fails may have printed instructions all the same, as when one of two files is missing."""
        if commands.shows_instructions(entry.command):
            subject = ("command", entry.tool_call.text)
        elif (script := traits.INSTRUCTION_SCRIPT.search(entry.tool_call.text)) and not entry.error:
            subject = ("script", script[0])
        else:
            return
        if entry.error:
            self._hold(subject, entry)
        else:
            self._outdate(subject, entry)

    def _note_task(self, entry: Entry) -> None:
        number = traits.TASK_NUMBER.search(entry.result.text)
        subject = ("task", number[1] if number else entry.target)
        if traits.TASK_DONE.search(entry.tool_call.text):
            self._release(subject)
        else:
            self._hold(subject, entry)

    def _outdate(self, subject: tuple[str, str], entry: Entry) -> None:
        self._release(subject)
        self._hold(subject, entry)

    def _hold(self, subject: tuple[str, str], entry: Entry) -> None:
        entry.held = True
        self._until_outdated.setdefault(subject, []).append(entry)

    def _release(self, subject: tuple[str, str]) -> None:
        for entry in self._until_outdated.pop(subject, ()):
            entry.held = False
