"""Pointer lines for a memory file, about the files that conversations keep having to bring back."""

import re
from collections import Counter

import msgspec

from pager.memory import files
from pager.memory.reading import Reader
from pager.search.terms import names
from pager.store.turns import file_key

LENGTH = 120
_HOOKS = 3
_SAFE = re.compile(r"[\w./ @+~:-]+")  # a line goes into a prompt, so it takes nothing but names from a tool's output
_DEFINED = re.compile(r"\b(?:def|class|function|func|fn|interface|struct|enum|type|const|CREATE TABLE) +(\w{4,40})\b")
_CODE_NAME = re.compile(r"\w{1,20}(?:_|[a-z][A-Z])\w{1,20}")


class Suggestion(msgspec.Struct):
    project: str
    path: str
    conversations: int  # in which it faulted
    line: str


def suggestions(reader: Reader, project: str, now: float) -> list[Suggestion]:
    found = []
    for lesson in files.lessons(reader.turns, project, now):
        notes = reader.turns.file_notes(project, lesson.file)
        turns = [reader.turn(name, notes[name].turn) for name in sorted(notes, key=lambda name: -notes[name].read)[:8]]
        handles = {note.handle for note in notes.values()}
        pages = (passage.entry for turn in turns for passage in turn if passage.part.handle in handles)
        if page := next((page for page in pages if page and file_key(page.file) == lesson.file), None):
            # What the model and its user wrote around those readings shows which of the file's names matter.
            written = [each.tool_call.text if each.tool_call else each.text for turn in turns for each in turn]
            path = page.file.replace("\\", "/").removeprefix(f"{project}/")
            line = _line(path, page.result.text, Counter(name for text in written for name in set(names(text))))
            if _SAFE.fullmatch(path):
                found.append(Suggestion(project, path, lesson.conversations, line))
    return found


def _line(path: str, text: str, written: Counter[str]) -> str:
    defined = _DEFINED.findall(text) or [name for name in names(text) if _CODE_NAME.fullmatch(name)]
    hooks = sorted(dict.fromkeys(defined), key=lambda name: -written[name])[:_HOOKS]
    while hooks:
        subject = " or ".join(filter(None, [", ".join(hooks[:-1]), hooks[-1]]))
        if len(line := f"- `{path}`: read it before you use or change {subject}") <= LENGTH:
            return line
        hooks.pop()
    topic = " ".join(re.findall(r"[^\W_]+", path.rpartition("/")[2].partition(".")[0])) or "it"
    line = f"- `{path}`: read it before you work on {topic}"
    return line if len(line) <= LENGTH else f"- `{path}`: read it before related work"
