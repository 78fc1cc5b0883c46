"""Ledger lines: enough for a model to tell which page it wants, and no more."""

import re
from collections import Counter
from collections.abc import Sequence

from pager.core import traits
from pager.engine.pages import commands, scripts
from pager.engine.pages.entry import Entry
from pager.engine.pages.files import file_of, lines_read
from pager.engine.pages.handles import HANDLE_LENGTH
from pager.engine.plan.decisions import FORGOTTEN

LINE_LENGTH = 160 - HANDLE_LENGTH - 1
MASK_TOKENS = 42  # about what stays of a result that leaves without its tool call
_TARGET_LENGTH = 80
_LEAST_HOOK = 16
_HOOK_LENGTH, _BRIEFS_HOOK_LENGTH = 44, 100
_SCANNED = 4000  # characters at either end of a result
_ID_SCANNED = 400
_SUMMARY_LINES = 80

_LINE_NUMBER = r"^(?: {0,8}\d+[\t→])?"
_DEFINITION = re.compile(
    _LINE_NUMBER + r"((?:(?:export|default|pub|public|async|abstract) )*"
    r"(?:def|class|function|func|fn|interface|struct|enum|impl|type|module) \S.*)",
    re.MULTILINE,
)
_HEADING = re.compile(_LINE_NUMBER + r"(#+ \S.*)", re.MULTILINE)
# Not a comment, which at the top of a file is mostly a licence or a shebang.
_ANY_LINE = re.compile(_LINE_NUMBER + r"(?!\d+[\t→]|\s*(?:#|//|/?\*))(.*?[^\W\d_]{3}.*)", re.MULTILINE)
TROUBLE = re.compile(r"(?:Error|Exception)\b|\b(?i:errors?|err|fail(?:ed|ure|ing)?|fatal|panic|traceback|critical)\b")
_ONLY_MARKS = re.compile(_LINE_NUMBER + r"[#>*= -]*", re.MULTILINE)
_CHANGE_OF_FOLDER = re.compile(r"^cd \S+ *(?:&&|;|\n)")
_SEPARATOR = re.compile(r"[/\\]")
_MARKUP = re.compile(r"</?(?:tool_use_error|persisted-output)>|\x1b\[[\d;]*m")
_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff]+")


def line(entry: Entry) -> str:
    """The line of a page that leaves with its tool call. A long target tells more than a hook, unless it failed."""
    if entry.forgotten:
        return FORGOTTEN
    tool, result = entry.tool.rpartition("__")[2][:32], outcome(entry)
    least = result if entry.error or _failures(entry) else result.partition(";")[0]
    named = f"{tool} {_target(entry, LINE_LENGTH - len(f'{tool} : {least}'))}".rstrip()
    fits = len(f"{named}: {least}") + _LEAST_HOOK <= LINE_LENGTH and not entry.superseded
    return _clip(f"{named}: {result if fits else least}", LINE_LENGTH)


def placeholder(entry: Entry) -> str:
    """The line of a page whose tool call stays, and says what it was. Most need no more than their size."""
    if entry.error or entry.forgotten or entry.is_brief or _failures(entry) or _task_id(entry):
        return outcome(entry)
    size = _size(entry, entry.shown.text)
    return (
        f"{_clip(_file_name(entry.file), _HOOK_LENGTH)}, {size}"
        if entry.action in ("read", "recall") and entry.file
        else size
    )


def heading(entry: Entry) -> str:
    """The tool and what it was given, in a few words."""
    return f"{entry.tool.rpartition('__')[2][:32]} {_target(entry, _TARGET_LENGTH)}".rstrip()


def outcome(entry: Entry) -> str:
    """How a tool call ended, in a few words, and after a semicolon a *hook*: a telling line of its result."""
    if entry.forgotten:
        return FORGOTTEN
    size = _size(entry, entry.tool_call.text if entry.action in ("edit", "write") else entry.shown.text)
    facts = ", ".join(filter(None, [_verdict(entry), size, _task_id(entry)]))
    hook = _clip(_MARKUP.sub("", _hook(entry)), _BRIEFS_HOOK_LENGTH if entry.is_brief else _HOOK_LENGTH)
    return f"{facts}; {hook}" if hook else facts


def summary(entries: Sequence[Entry]) -> str:
    """One line for a whole run, after a major collection."""
    if len(entries) == 1:
        return line(entries[0])
    files = Counter(_file_name(entry.file) for entry in entries if entry.file and not entry.forgotten)
    tools = Counter(entry.tool.rpartition("__")[2] for entry in entries)
    subjects = ", ".join([name for name, _ in (files or tools).most_common()])
    return _clip(f"and {len(entries) - 1} more (recall with no arguments lists them): {subjects}", LINE_LENGTH)


def _verdict(entry: Entry) -> str:
    if entry.error:
        return "failed"
    if entry.action == "run" and traits.RUNNING.search(entry.shown.text, 0, _ID_SCANNED):
        return "still running"
    if _failures(entry):
        return "shows failures"
    is_untold = traits.tool(entry.tool).script and not traits.EXIT_CODE.search(entry.shown.text)
    return "ran" if is_untold else "ok"


def _last_lines(entry: Entry) -> list[str]:
    """The end of what a command printed."""
    return scripts.printed(traits.before_reminder(entry.shown.text))[-_SCANNED:].rstrip().split("\n")


def _failures(entry: Entry) -> str:
    """The line in which a command sums up failed tests, if it ends with one."""
    if entry.action != "run" or commands.only_prints(entry.command):
        return ""
    lines = [_MARKUP.sub("", line) for line in _last_lines(entry)[-_SUMMARY_LINES:]]
    return next((line.strip("= ") for line in reversed(lines) if traits.FAILURES.search(line)), "")


def _task_id(entry: Entry) -> str:
    """Of the process, agent or task that it began. Clients tell it at the start of the result, or at its very end."""
    text = entry.shown.text
    if entry.action == "delegate":
        found = traits.TASK_ID.search(text[-_ID_SCANNED:]) or traits.TASK_ID.search(text[:_ID_SCANNED])
    else:
        found = traits.TASK_ID.search(text[:_ID_SCANNED]) if entry.action in ("run", "other") else None
    return f"id {''.join(found.groups(''))[:_HOOK_LENGTH]}" if found else ""


def _size(entry: Entry, text: str) -> str:
    if entry.shown.media:
        return f"{len(entry.shown.media)} media"
    if part := lines_read(entry):
        return f"lines {part[0]}-{part[1]}"
    lines = text.count("\n") + 1 if text else 0
    return f"{lines} {'line' if lines == 1 else 'lines'}"


def _target(entry: Entry, room: int) -> str:
    if entry.file:
        # Whole, so that it can be read again. Else its end, which recall takes.
        ends = entry.file, "…/" + "/".join(_SEPARATOR.split(entry.file)[-2:]), _file_name(entry.file)
        return _clip(next((path for path in ends if len(path) <= room), ends[-1]), room)
    if traits.tool(entry.tool).holds == "newest":  # a later call has replaced all that it said
        return ""
    if entry.action == "run":
        return _clip(_CHANGE_OF_FOLDER.sub("", entry.target), room)
    return _clip(f"{entry.target} {entry.tool_call.text[: 4 * room].replace(entry.target, '', 1)}", room)


def _file_name(path: str) -> str:
    return _SEPARATOR.split(path)[-1]


def _hook(entry: Entry) -> str:
    argument = entry.tool_call.arguments.get(traits.tool(entry.tool).hook)
    text = argument if isinstance(argument, str) and not entry.error else entry.shown.text
    if entry.action == "recall":
        return ""
    is_printed = entry.action == "run" and not entry.error and commands.only_prints(entry.command)
    if entry.action == "run" and not (entry.is_brief or is_printed):
        lines = _last_lines(entry)
        troubles = list(filter(TROUBLE.search, lines)) if entry.error else []
        return _failures(entry) or (troubles or lines)[-1]
    if entry.is_brief:
        return _ONLY_MARKS.sub("", scripts.printed(text)[:_SCANNED])
    # In code, a line that looks like a heading is a comment, and the first definition may follow many imports.
    text, file = scripts.printed(text[: 4 * _SCANNED]), file_of(entry)
    telling = _HEADING if file.lower().endswith((".md", ".mdx")) else _DEFINITION
    match = (telling.search(text) if file else None) or _ANY_LINE.search(text, 0, _SCANNED)
    return match[1] if match else ""


def _clip(text: str, length: int) -> str:
    text = " ".join(text[: 4 * length].split())
    if not text.isprintable():  # which is rare, and the pattern is slow
        text = _UNPRINTABLE.sub(" ", text).strip()
    return text if len(text) <= length else f"{text[: length - 1]}…"
