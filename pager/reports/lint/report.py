"""Linting files together. The fields are the keys of `ctxpager memory lint --json`, defined in docs/memory.md."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import msgspec

from pager.core.errors import UserError
from pager.core.sizes import text_tokens
from pager.reports.lint import places, rules
from pager.reports.lint.costs import Rents
from pager.reports.lint.document import Document, read_document
from pager.reports.lint.rules import Finding

FORMAT = 1
_HOPS = 5  # of imports that the client follows
_LEAST_DUPLICATE = 24  # bytes
_MARKUP = re.compile(r"^(?:[-*+>]|\d+[.)])\s+|[*_`]|[.。]$")


class File(msgspec.Struct):
    path: str
    lines: int
    tokens: int  # that the client loads
    monthly_dollars: float
    measured: bool  # on the calls in the store; otherwise a usual month is assumed
    findings: list[Finding]


class Report(msgspec.Struct):
    format: int
    files: list[File]


@dataclass(frozen=True)
class _Loaded:
    document: Document
    root: Path  # the file that the client starts from
    scope: Path | None

    def is_with(self, other: "_Loaded") -> bool:
        """Whether some conversation loads both."""
        if (self.root.name == "AGENTS.md") != (other.root.name == "AGENTS.md"):
            return False
        if self.root.name == other.root.name == places.INDEX:
            return self.root == other.root
        ours, theirs = self.scope, other.scope
        return not (ours and theirs) or ours.is_relative_to(theirs) or theirs.is_relative_to(ours)


def lint(paths: Sequence[Path], rents: Rents, today: date) -> Report:
    files: dict[Path, _Loaded] = {}
    # An AGENTS.md is often what a CLAUDE.md imports, or links to.
    for root in sorted(places.find(paths), key=lambda path: (path.name == "AGENTS.md", len(path.parts))):
        if root.resolve() not in files:
            _load(files, _Loaded(read_document(root), root, places.scope(root, rents.projects)))
    said: dict[str, list[tuple[_Loaded, int]]] = {}
    report = Report(FORMAT, [])
    for file in files.values():
        document = file.document
        findings = [*rules.check(document, today), *_duplicates(file, said), *_dead(file), *_orphans(file)]
        tokens, (rent, measured) = text_tokens(rules.loaded(document)), rents.of(file.scope)
        findings = sorted(dict.fromkeys(findings), key=lambda finding: finding.line)
        lines = document.text.rstrip().count("\n") + 1 if document.text else 0
        report.files.append(File(str(document.path), lines, tokens, tokens * rent, measured, findings))
    return report


def _load(files: dict[Path, _Loaded], root: _Loaded) -> None:
    """Each file once, so a circle of imports ends."""
    files[root.root.resolve()] = root
    level = [root.document]
    for _ in range(_HOPS):
        imports = [(each, document) for document in level for each in document.references if each.kind == "import"]
        level = []
        for reference, document in imports:
            path = places.resolve(reference, document.path, root.scope)
            if path and places.is_file(path) and (path := path.resolve()) not in files:
                level.append(read_document(path))
                files[path] = _Loaded(level[-1], root.root, root.scope)


def _is_markdown(file: _Loaded) -> bool:
    return file.document.path.suffix.lower() in ("", ".md", ".mdx", ".mdc", ".markdown", ".txt")


def _duplicates(file: _Loaded, said: dict[str, list[tuple[_Loaded, int]]]) -> Iterator[Finding]:
    path = file.document.path
    for passage in file.document.passages if _is_markdown(file) else ():
        text = " ".join(_MARKUP.sub("", passage.source).casefold().split())
        keys = [text] if passage.kind in ("paragraph", "item") and len(text.encode()) >= _LEAST_DUPLICATE else []
        if path.name == places.INDEX:
            keys += [
                f"{path} {each.target.removeprefix('./')}" for each in passage.references[:1] if each.kind == "link"
            ]
        if first := next((seen for key in keys for seen in said.get(key, ()) if file.is_with(seen[0])), None):
            where = f"line {first[1]}" if first[0] is file else f"line {first[1]} of {first[0].document.path}"
            yield Finding(passage.line, "duplicate", f"it repeats {where}", "Keep one of them.")
        else:
            for key in keys:
                said.setdefault(key, []).append((file, passage.line))


def _dead(file: _Loaded) -> Iterator[Finding]:
    for reference in file.document.references if _is_markdown(file) else ():
        if places.is_dead(reference, file.document.path, file.scope):
            yield Finding(
                reference.line, "dead-link", f"there is no {reference.target}", "Mend the path, or delete it."
            )


def _orphans(file: _Loaded) -> Iterator[Finding]:
    """A topic file may be reached through another."""
    index = file.document
    unseen = {topic.resolve(): topic for topic in places.topics(index.path)} if index.path.name == places.INDEX else {}
    reached = [index]
    for document in reached:
        for reference in document.references if unseen else ():
            path = places.resolve(reference, document.path, index.path.parent)
            if path and (topic := unseen.pop(path.resolve(), None)):
                try:
                    reached.append(read_document(topic))
                except UserError as error:
                    yield Finding(reference.line, "dead-link", f"{topic.name} can't be read", str(error))
    for topic in unseen.values():
        name = topic.relative_to(index.path.parent).as_posix()
        yield Finding(index.first_line, "orphan", f"nothing points to {name}", "Add a line for it, or delete it.")
