"""What can be wrong within one memory file, and what to do about it."""

import calendar
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from itertools import accumulate, groupby
from typing import Literal

import msgspec

from pager.reports.lint.document import Document, Passage
from pager.reports.lint.places import INDEX

type Rule = Literal["over-budget", "long-entry", "content", "duplicate", "dead-link", "orphan", "stale-date"]

INDEX_LINES, INDEX_BYTES = 200, 25_000  # all that Claude Code loads of an index
_AGENTS_BYTES = 32 * 1024  # all that Codex loads
_CLAUDE_CHARACTERS = 40_000  # it is loaded whole, and past this the client warns
_ENTRY = 200
_NOTE_LINES, _NOTE_CHARACTERS = 10, 400  # what an index may say between one pointer or heading and the next
_CODE_LINES = 40
_STALE_DAYS = 180
_MONTHS = [name[:3] for name in calendar.month_name]
_MONTH = f"(?P<name>{'|'.join(f'{name}|{name[:3]}' for name in calendar.month_name[1:])})\\.?"
_DATES = [
    re.compile(pattern)
    for pattern in (
        r"(?<![A-Za-z\d/_=-])(?P<year>20\d\d)[-/年](?P<month>\d\d?)[-/月](?P<day>\d\d?)(?![\d/_-]|\.\w)",
        rf"\b(?:(?P<day>\d\d?) )?{_MONTH} (?:(?P<later>\d\d?)(?:st|nd|rd|th)?,? )?(?P<year>20\d\d)\b",
    )
]
_DEADLINE = re.compile(r"(?i)\b(?:until|till|by|before|due|deadline|expires?|ends)(?: on| is)?\W*$")


class Finding(msgspec.Struct, frozen=True):
    line: int
    rule: Rule
    problem: str
    remedy: str


def loaded(document: Document) -> str:
    """As much of it as the client loads."""
    if document.path.name != INDEX:
        return document.text
    lines = document.text.split("\n")[:INDEX_LINES]
    return "\n".join(lines).encode()[:INDEX_BYTES].decode(errors="ignore")


def check(document: Document, today: date) -> Iterator[Finding]:
    yield from _budget(document)
    is_index = document.path.name == INDEX
    for passage in document.passages:
        yield from _long_entries(passage, is_index)
        yield from _stale_dates(passage, today)
        if not is_index and passage.kind == "code" and (lines := passage.source.count("\n") - 1) > _CODE_LINES:
            yield Finding(passage.line, "content", f"{lines} lines of code", "Move them to a file, and point to it.")
    if is_index:
        yield from _content(document)


def _budget(document: Document) -> Iterator[Finding]:
    text = document.text.rstrip()
    lines, size, name = text.split("\n"), len(text.encode()), document.path.name
    remedy = "Move detail to other files, and leave a line that points to each."
    if name == INDEX and (len(lines) > INDEX_LINES or size > INDEX_BYTES):
        ends = accumulate([len(line.encode()) + 1 for line in lines[:INDEX_LINES]])
        kept = len([end for end in ends if end <= INDEX_BYTES + 1])
        problem = (
            f"{len(lines):,} lines, {size / 1024:.1f} KB: from here on it is past the 200 lines or 24.4 KB that load"
        )
        yield Finding(document.first_line + kept, "over-budget", problem, remedy)
    elif name == "AGENTS.md" and size > _AGENTS_BYTES:
        yield Finding(document.first_line, "over-budget", f"{size / 1024:.1f} KB, of which Codex loads 32", remedy)
    elif len(text) > _CLAUDE_CHARACTERS:
        yield Finding(document.first_line, "over-budget", f"{len(text):,} characters, in every request", remedy)


def _long_entries(passage: Passage, is_index: bool) -> Iterator[Finding]:
    is_pointer = passage.kind == "item" and re.match(r"\S+ \[[^\]]*\]\([^):]*\.md\)", passage.source)
    if passage.kind in ("code", "heading") or not (is_index or is_pointer):
        return
    lines = [" ".join(line.split()) for line in passage.source.split("\n")]
    for offset, entry in enumerate([" ".join(lines)] if passage.kind == "item" else lines):
        if len(entry) > _ENTRY:
            remedy = f"Cut it to {_ENTRY}: a link, and when to follow it. The rest belongs in the topic file."
            yield Finding(passage.line + offset, "long-entry", f"an entry of {len(entry):,} characters", remedy)


def _content(document: Document) -> Iterator[Finding]:
    for is_index, group in groupby(document.passages, lambda passage: passage.kind == "heading" or _points(passage)):
        run = list(group)
        text = "\n".join([passage.source for passage in run])
        if not is_index and ((lines := text.count("\n") + 1) > _NOTE_LINES or len(text) > _NOTE_CHARACTERS):
            problem = f"{len(text):,} characters in {lines} {'line' if lines == 1 else 'lines'} point to nothing"
            yield Finding(run[0].line, "content", problem, "Move them to a topic file, and point to it in one line.")


def _points(passage: Passage) -> bool:
    return any(each.kind != "code" or each.target.endswith(".md") or "/" in each.target for each in passage.references)


def _stale_dates(passage: Passage, today: date) -> Iterator[Finding]:
    for offset, line in enumerate(passage.prose):
        for match in (match for pattern in _DATES for match in pattern.finditer(line)):
            if not (when := _date(match.groupdict())):
                continue
            age, remedy = (today - when).days, "Check that it still holds, and update or delete it."
            if age > 0 and _DEADLINE.search(line, max(match.start() - 20, 0), match.start()):
                yield Finding(passage.line + offset, "stale-date", f"{match[0]} has passed", remedy)
            elif age > _STALE_DAYS:
                yield Finding(passage.line + offset, "stale-date", f"{match[0]} was {age:,} days ago", remedy)


def _date(fields: dict[str, str | None]) -> date | None:
    """A month alone stands for its last day."""
    with suppress(ValueError):
        year, month = int(fields["year"] or 0), int(fields.get("month") or _MONTHS.index((fields["name"] or "")[:3]))
        return date(year, month, int(fields["day"] or fields.get("later") or calendar.monthrange(year, month)[1]))
    return None
