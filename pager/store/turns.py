"""The project memory's rows: turn records, their index, and what was seen of files.

They have none of a conversation's text, only references to its messages.
"""

import struct
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

import msgspec

from pager.core.history import digest
from pager.store.tables import PREFIX, Tables, decode, numbered, prefix

FORMAT = 1
_ORDER = struct.Struct(">II")  # a segment's time and number


class Part(msgspec.Struct, frozen=True, array_like=True):
    """One step of a turn."""

    kind: Literal["request", "page", "answer"]
    handle: str
    time: float
    message: bytes  # the digest of the message that has the text, or the tool call
    results: bytes = b""  # and of the one that has its result
    call_id: str = ""


class Turn(msgspec.Struct, frozen=True, array_like=True):
    """A prompt, and all that the model did until its answer."""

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


class SegmentName(NamedTuple):
    """Which segment some postings are of. Names sort by time."""

    started: int
    number: int
    conversation: str


class TurnTables:
    """The project memory's part of a transaction."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    def journal(self, conversation: str) -> Journal | None:
        """A conversation's list of turns."""
        return self._tables.get("journals", prefix(conversation), Journal)

    def journals(self) -> dict[str, Journal]:
        """The journals of all conversations."""
        return {key.hex(): journal for key, journal in self._tables.scan("journals", Journal)}

    def set_journal(self, conversation: str, journal: Journal) -> None:
        """Replace a conversation's list of turns."""
        self._tables.put("journals", prefix(conversation), journal)
        self._tables.put("projects", prefix(conversation), journal.project)

    def projects(self) -> set[str]:
        """The projects of the journals, but for those that only release 0.1.0 has written."""
        return {project for _, project in self._tables.scan("projects", str)}

    def parts(self, turns: Iterable[tuple[str, int]]) -> list[Part]:
        """The parts of these turns, each of which is given by its conversation and its number."""
        found = self._tables.get_many("turns", [numbered(*turn) for turn in turns], Turn)
        return [part for turn in found.values() for part in turn.parts]

    def set_parts(self, conversation: str, turn: int, parts: list[Part]) -> None:
        """Replace the parts of a turn."""
        self._tables.put("turns", numbered(conversation, turn), Turn(parts))

    def segment(self, conversation: str, number: int) -> Segment | None:
        """One segment of a conversation's index."""
        return self._tables.get("segments", numbered(conversation, number), Segment)

    def segments(self, conversation: str) -> dict[int, Segment]:
        """The segments of a conversation's index, by their numbers."""
        found = self._tables.scan("segments", Segment, prefix(conversation))
        return {int.from_bytes(key[PREFIX:]): segment for key, segment in found}

    def extend_segment(self, project: str, name: SegmentName, segment: Segment, shards: Mapping[int, bytes]) -> None:
        """Replace a segment, and add the postings of its new parts, which are given by shard."""
        tail = _ORDER.pack(name.started, name.number) + prefix(name.conversation)
        added = {_project_key(project) + bytes([shard]) + tail: postings for shard, postings in shards.items()}
        before = self._tables.get_many("postings", added, bytes)
        for key, postings in added.items():
            self._tables.put("postings", key, before.get(key, b"") + postings)
        self._tables.put("segments", numbered(name.conversation, name.number), segment)

    def postings(self, project: str, shard: int, containing: bytes) -> dict[SegmentName, bytes]:
        """A project's postings in one shard. Those of a segment may be left out if they lack these bytes."""
        start, found = _project_key(project) + bytes([shard]), {}
        for key, payload in self._tables.payloads("postings", start, containing):
            started, number = _ORDER.unpack_from(key, len(start))
            found[SegmentName(started, number, key[-PREFIX:].hex())] = decode("postings", payload, bytes)
        return found

    def count_segments(self, project: str, shard: int) -> int:
        """How many of a project's segments have postings in one shard."""
        return len(list(self._tables.keys("postings", _project_key(project) + bytes([shard]))))

    def file_notes(self, project: str, file: bytes, conversation: str = "") -> dict[str, FileNote]:
        """What each of a project's conversations saw of a file, or what one did."""
        found = self._tables.scan("files", FileNote, _project_key(project) + file + prefix(conversation))
        return {key[-PREFIX:].hex(): note for key, note in found}

    def set_file_note(self, project: str, file: bytes, conversation: str, note: FileNote) -> None:
        """Replace what a conversation saw of a file."""
        self._tables.put("files", _project_key(project) + file + prefix(conversation), note)

    def faults(self, project: str) -> list[tuple[bytes, float]]:
        """Each file of a project with the time of its last fault, once for each conversation in which it had one."""
        found = self._tables.scan("faults", float, _project_key(project))
        return [(key[PREFIX:-PREFIX], time) for key, time in found]

    def set_fault(self, project: str, file: bytes, conversation: str, time: float) -> None:
        """Record when a conversation last had to bring a file back."""
        self._tables.put("faults", _project_key(project) + file + prefix(conversation), time)


def file_key(path: str) -> bytes:
    """What stands for a file's path in a key."""
    return digest(path.replace("\\", "/"))[:8]


def _project_key(project: str) -> bytes:
    return digest(str(FORMAT), project)[:8]
