"""A capture is JSON Lines, one for each request, and each line has only what no earlier line of its file does.

A body is taken apart into texts: its members, and the items of those that are arrays. An array is a chain of links,
so one that extends another costs only its new items. Texts and links are named by their content, which lets several
processes add to one file.
"""

import hashlib
from collections.abc import Buffer, Iterator, Mapping
from typing import Annotated

import msgspec

from pager.core.cache import Usage
from pager.core.events import Event
from pager.dialects import rawjson

FORMAT = 1
MARK = "ctxpager_capture"

type Parts = Mapping[str, bytes | list[bytes]]
"""A body's members, each as it was spelt."""


class Definitions(msgspec.Struct, kw_only=True):
    """The part of a line that later lines may refer to."""

    format: int = msgspec.field(name=MARK)
    texts: dict[str, str] = {}  # each is JSON
    links: dict[str, tuple[str, str]] = {}  # the link before it, and its text


class Line(Definitions, kw_only=True):
    """One request and its response."""

    dialect: str
    release: str
    config: str  # a text
    headers: dict[str, str]  # only those that say who is calling, and for which features
    body: dict[str, str | Annotated[list[str], msgspec.Meta(max_length=1)]]  # a text, or an array's last link
    view: str  # the digest of what went upstream
    response: str  # JSON, as if it had not been streamed; empty if it was cut short
    event: Event
    unpaged: Usage | None = None  # an estimate of the usage if the history had been sent
    provider: str = ""  # the cloud that it went to, if any


def take_apart(body: bytes) -> dict[str, bytes | list[bytes]]:
    """A body's members, with each list in its items."""

    def split(value: bytes) -> bytes | list[bytes]:
        return [*map(bytes, rawjson.items(value))] if value.startswith(b"[") else value

    return {key: split(bytes(value)) for key, value in rawjson.members(body).items()}


def put_together(parts: Parts) -> bytes:
    """The body that these parts make."""
    return rawjson.record({key: rawjson.array(part) if isinstance(part, list) else part for key, part in parts.items()})


def view_digest(parts: Parts) -> str:
    """The digest by which a view is recognised.

    For a body with no space between its parts, this is the SHA-256 of its bytes.
    """
    return hashlib.sha256(put_together(parts)).hexdigest()


class Packer:
    """Gathers what one line has to define."""

    def __init__(self, known: set[str]) -> None:
        self._known = known
        self.texts: dict[str, str] = {}
        self.links: dict[str, tuple[str, str]] = {}

    def body(self, parts: Parts) -> dict[str, str | list[str]]:
        """The names that stand for a body's parts. Those that the file lacks are defined."""
        return {key: self._chain(part) if isinstance(part, list) else self.text(part) for key, part in parts.items()}

    def text(self, text: bytes) -> str:
        """The name that stands for a text. It is defined if the file lacks it."""
        if (name := _name(text)) not in self._known:
            self.texts[name] = text.decode()
        return name

    def _chain(self, items: list[bytes]) -> list[str]:
        last = ""
        for item in items:
            link = last, self.text(item)
            if (last := _name(" ".join(link).encode())) not in self._known:
                self.links[last] = link
        return [last] if last else []


class Unpacker:
    """Give it a file's lines in order. Its methods raise `KeyError` for what a lost line defined."""

    def __init__(self) -> None:
        self.texts: dict[str, bytes] = {}
        self.links: dict[str, tuple[str, str]] = {}

    def learn(self, line: Definitions) -> None:
        """What does not match its name was damaged, and is left out."""
        texts = ((name, text.encode()) for name, text in line.texts.items())
        self.texts.update((name, text) for name, text in texts if name == _name(text))
        self.links.update((name, link) for name, link in line.links.items() if name == _name(" ".join(link).encode()))

    def body(self, line: Line) -> bytes:
        """The body of a line's request."""
        return put_together({key: self.member(line, key) for key in line.body})

    def member(self, line: Line, key: str) -> bytes:
        """One member of a body."""
        value = line.body[key]
        if isinstance(value, str):
            return self.texts[value]
        return rawjson.array([self.texts[text] for _, text in self.backwards("".join(value))][::-1])

    def backwards(self, link: str) -> Iterator[tuple[str, str]]:
        """Each link of a chain with its text's name, from the last to the first."""
        while link:
            before, text = self.links[link]
            yield link, text
            link = before


def _name(content: Buffer) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
