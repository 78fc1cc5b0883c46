"""What a shell command does with files, as far as its words tell. It is split with no regard to quotes."""

import re

from pager.core import traits

_WORD = re.compile(r"""'[^']*'|"[^"]*"|\S+""")
_NO_FILE = re.compile(r"[-+\d].*|[\d,$;]+p|/.*/p|.*[<>*$].*")  # a flag, a count, a script of sed's, or what is unknown
_FIRST_LINE = re.compile(r"""\bsed -n ['"]?(\d{1,9}),|\btail -n ?\+(\d{1,9})""")
_LONGEST = 4000  # characters that are looked at


def parts_of(command: str) -> list[str]:
    """Its simple commands."""
    return [part.strip() for part in traits.COMMAND_END.split(command[:_LONGEST]) if part.strip()]


def printed_files(command: str) -> list[str]:
    """The files whose text it prints, in order."""
    files = []
    for part in parts_of(command):
        if (printer := traits.PRINTS_FILES.match(part)) and not traits.WRITES.search(part):
            words = [word.strip("'\"") for word in _WORD.findall(part, printer.end())]
            files += [word for word in words if word and not _NO_FILE.fullmatch(word)]
    return files


def only_prints(command: str) -> bool:
    """Whether all its output is the text of files."""
    parts = [part for part in parts_of(command) if not part.startswith("cd ")]
    return bool(parts) and all(traits.PRINTS_FILES.match(part) for part in parts)


def first_line_printed(command: str) -> int:
    """The number in its file of the first line that it prints."""
    found = _FIRST_LINE.search(command, 0, _LONGEST)
    return int(found[1] or found[2]) if found else 1


def shows_instructions(command: str) -> bool:
    """Whether it may print a file of instructions."""
    naming = [part for part in parts_of(command) if traits.INSTRUCTION_NAME.search(part)]
    return any(not traits.WRITES.search(part) and not traits.SHOWS_NO_TEXT.match(part) for part in naming)


def may_change(file: str, command: str) -> bool:
    """Whether it may change this file. What we don't know may."""
    names = {name for name in file.split("/") if name}
    for part in parts_of(command):
        is_writing = bool(traits.WRITES.search(part))
        if traits.ONLY_READS.match(part) and not is_writing:
            continue
        if not traits.CHANGES_WHAT_IT_NAMES.match(part) or re.search(r"[*$]|(?<!\S)\.{1,2}/?(?!\S)", part):
            return True
        targets = [word.strip("'\">").rstrip("/").rpartition("/")[2] for word in _WORD.findall(part)]
        if names.intersection(targets):  # the file, or a folder that it is in
            return True
    return len(command) > _LONGEST
