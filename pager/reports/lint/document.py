"""One memory file, read as Markdown. A BOM, the kind of line end and front matter make no difference."""

import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token

from pager.core.errors import UserError
from pager.core.text_files import decode

MAX_BYTES = 4 << 20
_FRONT_MATTER = re.compile(
    r"\A(?:---[ \t]*\n(?:[\w#].*\n(?:.*\n)*?)?(?:---|\.\.\.)|\+\+\+\n(?:.*\n)*?\+\+\+)[ \t]*(?:\n|\Z)"
)
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s,;\uff0c\u3002\u3001)\uff09])+)")
_WIKI_LINK = re.compile(r"\[\[([^\]\[|#\n]+)[^\]\[\n]*\]\]")
_BARE_NAME = re.compile(r"(?<![\w./@:-])[\w./-]{1,200}\.md\b")


class Reference(NamedTuple):
    kind: Literal["link", "import", "code", "mention"]
    target: str
    line: int


@dataclass(slots=True)
class Passage:
    """A heading, a paragraph, a list's item, a table's row or a block of code."""

    kind: Literal["heading", "paragraph", "item", "row", "code"]
    line: int
    source: str
    prose: list[str] = field(default_factory=list)  # by line: its words, without markup or code
    references: list[Reference] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Document:
    path: Path
    text: str  # without its front matter
    first_line: int
    passages: list[Passage]

    @property
    def references(self) -> list[Reference]:
        return [reference for passage in self.passages for reference in passage.references]


def read_document(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES)
    except OSError as error:
        raise UserError(f"Can't read {path}: {error.strerror}. Check the path and its permissions.") from error
    text = decode(data, errors="replace")
    text = unicodedata.normalize("NFC", re.sub("\r\n?", "\n", text))
    front = match[0] if (match := _FRONT_MATTER.match(text)) else ""
    body = text[len(front) :].lstrip("\n")
    first_line = text.count("\n", 0, len(text) - len(body)) + 1
    return Document(path, body, first_line, _passages(body, first_line))


def _passages(text: str, first_line: int) -> list[Passage]:
    parser = MarkdownIt("commonmark").enable("table").disable("emphasis")  # paths hold underscores and stars
    lines, passages = text.split("\n"), []
    tokens = parser.parse(text)
    for number, token in enumerate(tokens):
        start, end = token.map or (0, 0)
        source, opener = "\n".join(lines[start:end]).strip(), tokens[number - 1].type
        if token.type in ("fence", "code_block"):
            passages.append(Passage("code", first_line + start, source))
        elif token.type == "tr_open":
            passages.append(Passage("row", first_line + start, source))
        elif token.type == "inline":
            if opener == "heading_open":
                passages.append(Passage("heading", first_line + start, source))
            elif opener == "paragraph_open":
                is_item = tokens[number - 2].type == "list_item_open"
                passages.append(Passage("item" if is_item else "paragraph", first_line + start, source))
            _read_inline(passages[-1], token.children or [])
    return passages


def _read_inline(passage: Passage, children: list[Token]) -> None:
    passage.prose = passage.prose or [""]
    in_link = False
    for child in children:
        line = passage.line + len(passage.prose) - 1
        if child.type in ("softbreak", "hardbreak"):
            passage.prose.append("")
        elif child.type in ("link_open", "image"):
            in_link = child.type == "link_open"
            passage.references.append(
                Reference("link", unquote(str(child.attrs.get("href") or child.attrs.get("src") or "")), line)
            )
        elif child.type == "link_close":
            in_link = False
        elif child.type == "code_inline" and not in_link:
            passage.references.append(Reference("code", child.content.strip(), line))
        elif child.type == "text":
            passage.prose[-1] += f"{child.content} "
            if not in_link:
                imports = [found.replace("\\ ", " ").rstrip(".:!?*") for found in _IMPORT.findall(child.content)]
                names = [f"{name.strip().removesuffix('.md')}.md" for name in _WIKI_LINK.findall(child.content)]
                passage.references += [Reference("import", target.partition("#")[0], line) for target in imports]
                passage.references += [
                    Reference("mention", name, line) for name in names + _BARE_NAME.findall(child.content)
                ]
