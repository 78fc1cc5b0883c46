"""An inverted index in the store's own tree, so that it shares the store's transactions, expiry and erasing.

A conversation's parts are indexed in segments of 256. A posting is three bytes of a term's hash and one for the part.
The hash's other byte picks one of 64 shards, and a project's rows of one shard lie together, so a term is looked up
by one scan of a sixty-fourth of the index. Hashes can collide: a candidate is a hit only once its text has been read.
"""

import heapq
import math
import re
import struct
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from pager.engine.plan.wording import OUR_TOOLS
from pager.memory.reading import DialectNamed, Passage, Reader, numbered, seconds
from pager.search.terms import hash_of, hashes
from pager.store.lmdb.database import Database
from pager.store.lmdb.frames import Row
from pager.store.tables import LETTERS, PREFIX, Tables, decode, prefix
from pager.store.turns import Journal, Segment, project_key

PATIENCE = 60.0  # seconds that a command waits for the store: other imports may be running
_SEGMENT = 256
_SHARDS = 64
PAUSE = 0.005  # seconds between transactions, in which another process can take the lock
_ORDER = struct.Struct(">II")  # a segment's time and number
_TAIL = _ORDER.size + PREFIX
_BUDGET = 30_000  # postings read for one search: those of the segments with the rarest terms, and then the newest


class Candidate(NamedTuple):
    conversation: str
    turn: int
    position: int


def handle_term(handle: str) -> str:
    return f"#{handle}"


def is_behind(tables: Tables, conversation: str, journal: Journal) -> bool:
    """A segment is begun only when the last is full, so the last part's place tells."""
    number, position = divmod(sum(journal.sizes) - 1, _SEGMENT)
    if number < 0:
        return False
    segment = tables.get("segments", numbered(conversation, number), Segment)
    return not segment or len(segment.places) <= position


def complete(database: Database, dialects: DialectNamed, conversation: str) -> None:
    """For a command. Proxies get their turn between segments."""
    more = True
    while more:
        with database.exclusive(PATIENCE):
            more = advance(database, dialects, conversation)
        time.sleep(PAUSE)


def advance(database: Database, dialects: DialectNamed, conversation: str, most: int = _SEGMENT) -> bool:
    """Index up to `most` more of its parts. Returns whether there may be more.

    They are read in the transaction that writes their postings, so nothing is indexed after it was erased.
    """
    return database.write(lambda tables: _extend(Reader(tables, dialects), conversation, most))


def _extend(reader: Reader, conversation: str, most: int) -> bool:
    tables, journal = reader.tables, reader.journal(conversation)
    if not journal:
        return False
    segments = {int.from_bytes(key[PREFIX:]): s for key, s in tables.scan("segments", Segment, prefix(conversation))}
    done = {place for segment in segments.values() for place in segment.places}
    number = next(n for n in range(len(segments) + 1) if n not in segments or len(segments[n].places) < _SEGMENT)
    segment = segments.get(number) or Segment(0, [])
    places = ((turn, position) for turn, size in enumerate(journal.sizes, 1) for position in range(size))
    due = list(islice((place for place in places if place not in done), min(most, _SEGMENT - len(segment.places))))
    if not due:
        return False
    passages = [reader.at(conversation, *place) for place in due]
    if not segment.places:
        segment.started = seconds(next((passage.part.time for passage in passages if passage), journal.used))
    shards = [bytearray() for _ in range(_SHARDS)]
    for slot, passage in enumerate(passages, len(segment.places)):
        byte = bytes([slot])
        for term in _hashes(passage):
            shards[term[0] % _SHARDS] += term[1:] + byte
    tail = _ORDER.pack(segment.started, number) + prefix(conversation)
    for shard, postings in enumerate(shards):
        if postings:
            key = project_key(journal.project) + bytes([shard]) + tail
            tables.put("postings", key, (tables.get("postings", key, bytes) or b"") + postings)
    segment.places += due
    tables.put("segments", numbered(conversation, number), segment)
    return len(done) + len(due) < sum(journal.sizes)


class Lookup:
    """Where some terms are in one project, among the conversations that are `wanted`."""

    def __init__(
        self, tables: Tables, project: str, terms: Iterable[str], wanted: Callable[[str], bool] = bool
    ) -> None:
        self._tables = tables
        self._segments: defaultdict[bytes, list[tuple[str, Row]]] = defaultdict(list)
        self.weights: dict[str, float] = {}  # of the terms that were found: the rarer, the more
        for term in terms:
            hashed = hash_of(term)
            start, needle = LETTERS["postings"] + project_key(project) + bytes([hashed[0] % _SHARDS]), hashed[1:]
            rows, found = list(tables.rows(start)), 0
            for row in rows:  # only the rows that hold the term are worth decoding
                if (count := row[1].count(needle)) and wanted(row[0][-PREFIX:].hex()):
                    self._segments[row[0][-_TAIL:]].append((term, row))
                    found += count
            if found:
                self.weights[term] = math.log(1 + len(rows) * _SEGMENT / found)

    def best(self, most: int) -> Iterator[Candidate]:
        """The parts with the most and the rarest of the terms, and of equals the newest."""
        weights = self.weights
        patterns = {term: re.compile(re.escape(hash_of(term)[1:]) + b"(.)", re.DOTALL) for term in weights}
        promise = {tail: sum([weights[term] for term, _ in rows]) for tail, rows in self._segments.items()}
        ranked: list[tuple[float, bytes, bytes]] = []
        budget = _BUDGET
        for tail in sorted(promise, key=lambda tail: (promise[tail], tail), reverse=True):
            if budget < 0 or (len(ranked) == most and ranked[-1][0] >= promise[tail]):
                break
            scores: defaultdict[bytes, float] = defaultdict(float)
            for term, row in self._segments[tail]:
                slots = patterns[term].findall(decode(row, bytes))
                budget -= len(slots) + 10
                for slot in slots:
                    scores[slot] += weights[term]
            floor = ranked[-1][0] if len(ranked) == most else 0
            if better := [(score, tail, slot) for slot, score in scores.items() if score > floor]:
                ranked = heapq.nlargest(most, ranked + better)
        yield from self._places(ranked)

    def _places(self, ranked: Iterable[tuple[float, bytes, bytes]]) -> Iterator[Candidate]:
        segments: dict[bytes, Segment | None] = {}
        for _, tail, slot in ranked:
            conversation = tail[-PREFIX:].hex()
            if tail not in segments:
                segments[tail] = self._tables.get(
                    "segments", numbered(conversation, _ORDER.unpack_from(tail)[1]), Segment
                )
            if (segment := segments[tail]) and slot[0] < len(segment.places):
                yield Candidate(conversation, *segment.places[slot[0]])


def behind(tables: Tables, journals: Mapping[str, Journal]) -> list[str]:
    """The newest first."""
    late = [name for name, journal in journals.items() if is_behind(tables, name, journal)]
    return sorted(late, key=lambda name: -journals[name].used)


def _hashes(passage: Passage | None) -> set[bytes]:
    if not passage or (passage.tool_call and passage.tool_call.tool.startswith(OUR_TOOLS)):
        return set()
    return hashes(passage.text) | {hash_of(handle_term(passage.part.handle))}
