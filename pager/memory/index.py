"""An inverted index of turn records. It is in the store, and so shares its transactions, expiry and erasing.

A conversation's parts are indexed in segments of 256. A posting is three bytes of a term's hash and one for the part.
The hash's other byte picks one of 64 shards, and a project's rows of one shard lie together, so a term is looked up
by one scan of a sixty-fourth of the index. Hashes can collide: a candidate is a hit only once its text has been read.
"""

import heapq
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from itertools import islice
from typing import NamedTuple

from pager.core.tool_names import OUR_TOOLS
from pager.memory.reading import DialectNamed, Passage, Reader, seconds
from pager.search import bm25
from pager.search.terms import hash_of, hashes
from pager.store.storage import COMMAND_PATIENCE, Storage
from pager.store.transaction import Transaction
from pager.store.turns import Journal, Segment, SegmentName, TurnTables

_SEGMENT = 256
_SHARDS = 64
PAUSE = 0.005  # seconds between transactions, in which another process can take the lock
_BUDGET = 30_000  # postings read for one search: those of the segments with the rarest terms, and then the newest


class Candidate(NamedTuple):
    conversation: str
    turn: int
    position: int


def handle_term(handle: str) -> str:
    return f"#{handle}"


def is_behind(tables: TurnTables, conversation: str, journal: Journal) -> bool:
    """A segment is begun only when the last is full, so the last part's place tells."""
    number, position = divmod(sum(journal.sizes) - 1, _SEGMENT)
    if number < 0:
        return False
    segment = tables.segment(conversation, number)
    return not segment or len(segment.places) <= position


def complete(storage: Storage, dialects: DialectNamed, conversation: str) -> None:
    """Index all of a conversation, for a command. Proxies get their turn between segments."""
    while advance(storage, dialects, conversation, _SEGMENT, COMMAND_PATIENCE):
        time.sleep(PAUSE)
    time.sleep(PAUSE)


def advance(storage: Storage, dialects: DialectNamed, conversation: str, most: int, patience: float) -> bool:
    """Index up to `most` more of its parts. Returns whether there may be more.

    They are read in the transaction that writes their postings, so nothing is indexed after it was erased.
    """

    def extend(transaction: Transaction) -> bool:
        return _extend(Reader(transaction, dialects), conversation, most)

    return storage.write(extend, patience=patience)


def _extend(reader: Reader, conversation: str, most: int) -> bool:
    tables, journal = reader.turns, reader.journal(conversation)
    if not journal:
        return False
    segments = tables.segments(conversation)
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
    segment.places += due
    name = SegmentName(segment.started, number, conversation)
    tables.extend_segment(journal.project, name, segment, {n: bytes(shard) for n, shard in enumerate(shards) if shard})
    return len(done) + len(due) < sum(journal.sizes)


class Lookup:
    """Where some terms are in one project, among the conversations that are `wanted`."""

    def __init__(
        self, tables: TurnTables, project: str, terms: Iterable[str], wanted: Callable[[str], bool] = bool
    ) -> None:
        self._tables = tables
        self._segments: defaultdict[SegmentName, list[tuple[str, bytes]]] = defaultdict(list)
        self.weights: dict[str, float] = {}  # of the terms that were found: the rarer, the more
        for term in terms:
            hashed, found = hash_of(term), 0
            shard, needle = hashed[0] % _SHARDS, hashed[1:]
            for name, postings in tables.postings(project, shard, needle).items():
                if (count := postings.count(needle)) and wanted(name.conversation):
                    self._segments[name].append((term, postings))
                    found += count
            if found:
                self.weights[term] = bm25.rarity(tables.count_segments(project, shard) * _SEGMENT, found)

    def best(self, most: int) -> Iterator[Candidate]:
        """The parts with the most and the rarest of the terms, and of equals the newest."""
        weights = self.weights
        patterns = {term: re.compile(re.escape(hash_of(term)[1:]) + b"(.)", re.DOTALL) for term in weights}
        promise = {name: sum([weights[term] for term, _ in rows]) for name, rows in self._segments.items()}
        ranked: list[tuple[float, SegmentName, bytes]] = []
        budget = _BUDGET
        for name in sorted(promise, key=lambda name: (promise[name], name), reverse=True):
            if budget < 0 or (len(ranked) == most and ranked[-1][0] >= promise[name]):
                break
            scores: defaultdict[bytes, float] = defaultdict(float)
            for term, postings in self._segments[name]:
                slots = patterns[term].findall(postings)
                budget -= len(slots) + 10
                for slot in slots:
                    scores[slot] += weights[term]
            floor = ranked[-1][0] if len(ranked) == most else 0
            if better := [(score, name, slot) for slot, score in scores.items() if score > floor]:
                ranked = heapq.nlargest(most, ranked + better)
        yield from self._places(ranked)

    def _places(self, ranked: Iterable[tuple[float, SegmentName, bytes]]) -> Iterator[Candidate]:
        segment_of = cache(self._tables.segment)
        for _, name, slot in ranked:
            if (segment := segment_of(name.conversation, name.number)) and slot[0] < len(segment.places):
                yield Candidate(name.conversation, *segment.places[slot[0]])


def behind(tables: TurnTables, journals: Mapping[str, Journal]) -> list[str]:
    """The newest first."""
    late = [name for name, journal in journals.items() if is_behind(tables, name, journal)]
    return sorted(late, key=lambda name: -journals[name].used)


def _hashes(passage: Passage | None) -> set[bytes]:
    if not passage or (passage.tool_call and passage.tool_call.tool.startswith(OUR_TOOLS)):
        return set()
    return hashes(passage.text) | {hash_of(handle_term(passage.part.handle))}
