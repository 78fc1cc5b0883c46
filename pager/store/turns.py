"""The memory's rows in the store. They hold none of a conversation's text, only references to its messages.

    table       key                                                  value
    journals    conversation                                         Journal
    turns       conversation + number                                Turn
    segments    conversation + number                                Segment
    postings    project + shard + time + segment + conversation      four bytes for each term of each part
    files       project + file + conversation                        FileNote
    faults      project + file + conversation                        the time of its last fault

Each row belongs to one conversation, and expires or is forgotten with it.
"""

from typing import Literal

import msgspec

from pager.core.history import digest

FORMAT = 1


class Part(msgspec.Struct, frozen=True, array_like=True):
    """One step of a turn."""

    kind: Literal["request", "page", "answer"]
    handle: str
    time: float
    message: bytes  # the digest of the message that holds the text, or the call
    results: bytes = b""  # and of the one that holds its result
    call_id: str = ""


class Turn(msgspec.Struct, frozen=True, array_like=True):
    parts: list[Part]  # only ever added to


class Journal(msgspec.Struct):
    """A conversation's list of turns."""

    format: int
    dialect: str
    project: str
    session: str
    agent: str
    used: float = 0.0
    marks: list[bytes] = []  # by which each turn is recognised, in whatever history or transcript
    sizes: list[int] = []  # the parts of each
    copied: dict[bytes, int] = {}  # by mark: how many of a turn's pages and answers other conversations have recorded


class Segment(msgspec.Struct, array_like=True):
    """The parts that one byte of a posting can name."""

    started: int
    places: list[tuple[int, int]]  # the turn's number, and the part's position in it


class FileNote(msgspec.Struct, array_like=True):
    """What one conversation saw of one file."""

    turn: int = 0  # where it last read it
    handle: str = ""
    changed: float = 0.0
    read: float = 0.0  # when it last read all of it, and the digest of what it got
    content: bytes = b""


def project_key(project: str) -> bytes:
    return digest(str(FORMAT), project)[:8]


def file_key(path: str) -> bytes:
    return digest(path.replace("\\", "/"))[:8]
