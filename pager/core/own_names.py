"""Telling a project's own names, which a model must have read, from the ordinary ones that it can write unaided.

`code_names` finds both: `apply_voucher`, but also "server-side", `Out-Null` and `TrimPrefix`. Two questions part them.

1. Does the reply use it as a name? Words joined by hyphens are just English where they stand in a sentence.
2. Does a page show it as the project's own? Most names are, unless the page takes them from a standard library.
   But one that is spelt like a command, a flag or a part of such a library is so only where the page declares it, or
   names a file after it.
"""

import builtins
import re
import sys
import tomllib
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pager.core import traits
from pager.core.history import Block

_COMMON = tomllib.loads((Path(__file__).parents[1] / "data" / "common_names.toml").read_text("utf-8"))
_LIBRARIES = frozenset(_COMMON["libraries"].split()) | sys.stdlib_module_names
_COMMON_WORDS = frozenset(_COMMON["words"].split())
_EVERYWHERE = re.compile("|".join(_COMMON["everywhere"]))

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_COMPOUND = re.compile(r"[A-Za-z]+(?:-[A-Za-z]+)+-?")
_CAPITALISED_COMPOUND = re.compile(r"[A-Z][a-z][A-Za-z]*(?:-[A-Z][A-Za-z]*)+")  # a cmdlet, or a header
_FREE_TEXT = re.compile(r"""<<.*|"[^"]*"|'[^']*'|#[^\n]*""", re.DOTALL)  # in a command
_MEMBER_OF = re.compile(r"(?<![\w./-])(\w+)(?:(?:\.|::)\w+)*(?:\.|::)$")
_IMPORT_FROM = re.compile(r"\b(?:from (\w+)[\w.]* import|use (\w+)::)")
_KEYWORD = re.compile(r"\b(?:class|const|def|enum|fn|fun|func|function|interface|let|struct|type|val|var) $")
_RECEIVER = re.compile(r"\bfunc \([^()]*\) $|\b(?:self|this)\.$")
_DEFINITION = re.compile(r"""["']?\??(?::(?!:)| *:?=(?!=)|\(.*\{$| +[\w*\[\].]+(?:,| +(?:`|//).*)?$)""")
_LINE_START = re.compile(r"""(?:\s*\S*\d[-:\t→])?[-+\s]*["'$]?""")
_EXTENSION = re.compile(r"\.[a-z]{1,5}\b(?!\()")
_WORD_BEFORE = re.compile(r"[A-Za-z,:;.][*_]* [*_(]*$")
_WORD_AFTER = re.compile(r"[*_).,:;]* [A-Za-z]")
_FLAG = re.compile(r"(?<![\w-])--?$")
_QUOTES = ("'", '"', "`")
_BINDS_BEFORE = ("/", "\\", ".", "-", "=", "@")  # these make a word a part of a path, a flag or a setting
_BINDS_AFTER = ("/", "\\", "=")
_CONTEXT = 80  # characters on each side of a name
_PLACES = 16  # so many mentions of one name in one text are looked at


class _Mention(NamedTuple):
    """What stands on either side of a name, in its line."""

    before: str
    after: str

    @property
    def is_quoted(self) -> bool:
        opening = self.before.rstrip("-")[-1:]
        return opening in _QUOTES and self.after.startswith(opening)

    @property
    def is_flag(self) -> bool:
        return _FLAG.search(self.before) is not None

    @property
    def starts_line(self) -> bool:
        return _LINE_START.fullmatch(self.before) is not None

    @property
    def is_in_sentence(self) -> bool:
        if self.before.endswith(_BINDS_BEFORE) or self.after.startswith(_BINDS_AFTER) or self.names_file:
            return False
        return bool(_WORD_BEFORE.search(self.before) or _WORD_AFTER.match(self.after))

    @property
    def names_file(self) -> bool:
        return _EXTENSION.match(self.after) is not None

    @property
    def is_from_library(self) -> bool:
        is_member = self.before.endswith((".", "::"))  # which is rare, and the pattern is slow
        sources = (_MEMBER_OF.search(self.before) if is_member else None, _IMPORT_FROM.search(self.before))
        return any(not _LIBRARIES.isdisjoint(source.groups()) for source in sources if source)

    @property
    def has_keyword(self) -> bool:
        return _KEYWORD.search(self.before) is not None

    @property
    def declares(self) -> bool:
        if self.has_keyword or _RECEIVER.search(self.before) or self.names_file:
            return True
        return self.starts_line and _DEFINITION.match(self.after) is not None


def uses_as_name(block: Block, name: str) -> bool:
    """Whether a block of a reply has `name` as the name of something, and not as a word of a sentence."""
    if not _COMPOUND.fullmatch(name):
        return True
    tool = traits.tool(block.tool)
    if tool.action == "run" and name in _FREE_TEXT.sub("", tool.target_in(block.arguments)):
        return True
    return not all(mention.is_in_sentence for mention in _mentions(name, block.text))


def shows_as_own(text: str, name: str) -> bool:
    """Whether `text` shows that `name` belongs to the project, and not to a language, a library or a shell."""
    if _EVERYWHERE.fullmatch(name) or hasattr(builtins, name):
        return False
    mentions = list(_mentions(name, text))
    if any(mention.is_from_library for mention in mentions):
        return any(mention.has_keyword for mention in mentions)
    return any(_is_own(name, mention) for mention in mentions)


def _is_own(name: str, mention: _Mention) -> bool:
    if mention.is_flag:  # which a program's help or its source declares
        return mention.starts_line or (mention.is_quoted and not _has_only_common_words(name))
    if _CAPITALISED_COMPOUND.fullmatch(name):
        return mention.has_keyword or mention.names_file
    if _COMPOUND.fullmatch(name) and mention.is_in_sentence:
        return False
    return not _has_only_common_words(name) or mention.declares


@lru_cache(1 << 12)
def _has_only_common_words(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    return _COMMON_WORDS.issuperset(words)


def _mentions(name: str, text: str) -> Iterator[_Mention]:
    for start in islice(_starts(name, text), _PLACES):
        end = start + len(name)
        before, after = text[max(start - _CONTEXT, 0) : start], text[end : end + _CONTEXT]
        yield _Mention(before.rpartition("\n")[2], after.partition("\n")[0].rstrip())


def _starts(name: str, text: str) -> Iterator[int]:
    """Where the name stands, other than as a part of a longer word."""
    start = text.find(name)
    while start >= 0:
        end = start + len(name)
        neighbours = text[max(start - 1, 0) : start] + text[end : end + 1]
        if not any(character.isalpha() or character == "_" for character in neighbours):
            yield start
        start = text.find(name, end)
