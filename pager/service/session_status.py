"""How each session is doing, kept by a proxy beside its entry, so that the status line need not open the store.

That file is the proxy's *board*. When the proxy ends it leaves its sessions on a board of ended proxies, so that a
session which is resumed, or moved to the background, goes on with its figures.
"""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from pager.core.cache import Usage
from pager.core.events import ROUTINE, Event, Expiry
from pager.core.quotas import Quota
from pager.core.totals import Totals
from pager.core.write_behind import WriteBehind
from pager.home.folder import private_opener
from pager.home.running import FORMAT, all_sessions, board_path, ended_board_path, read_board, told_path

_MAX_SESSIONS = 64
_MAX_COLLECTIONS = 16
_PAUSE = 0.1  # seconds between writes

type _Board = dict[str, dict[str, Any]]


class _Collection(msgspec.Struct, frozen=True):
    """What one collection took out of the context, and when."""

    time: float
    pages: int
    tokens: int


class _Cache(msgspec.Struct, frozen=True):
    """What the latest call of a session's own agent has left in the cache."""

    time: float
    reported: tuple[int, int, int]  # its uncached, written and read tokens, as the agent has been told them
    expiries: list[Expiry]
    in_dollars: bool

    @classmethod
    def after(cls, event: Event, usage: Usage) -> "_Cache":
        return cls(event.time, (usage.uncached, usage.written, usage.read), event.expiries, event.in_dollars)


class _Session(msgspec.Struct):
    """The sums of one session, and the state of its latest request."""

    time: float = 0.0
    totals: Totals = Totals()
    conversation: str = ""  # of its own agent, like the next four
    context: int = 0
    context_without: int = 0
    cache: _Cache | None = None
    collected: list[_Collection] = []
    untouched: str = ""
    shadow: bool = False
    failures: list[str] = []  # of its latest request
    earlier_failures: int = 0
    warnings: list[str] = []
    quotas: dict[str, Quota] = {}

    def add(self, event: Event) -> None:
        self.time, self.totals = time.time(), self.totals + Totals.of(event)
        self.earlier_failures += len(self.failures)
        self.failures, self.quotas = event.failures, event.quotas or self.quotas
        if event.main:
            self.conversation, self.warnings = event.conversation, event.warnings
        if event.main and event.usage:
            self.context, self.shadow = Totals.of(event).context, bool(event.shadow)
            self.context_without = event.context_without or self.context_without
            self.cache = _Cache.after(event, event.usage)
            if event.collection and not event.shadow:
                made = _Collection(self.time, event.pages_out, event.tokens_out)
                self.collected = [*self.collected, made][-_MAX_COLLECTIONS:]
        # A subagent's request or a side request says nothing of a session that is being paged.
        if event.untouched not in ROUTINE and not event.counting and (event.main or not self.context):
            self.untouched = event.untouched

    def shown(self) -> dict[str, Any]:
        shown: dict[str, Any] = msgspec.to_builtins(self.totals.figures()) | msgspec.to_builtins(self)
        return shown


class SessionStatus:
    """The sums of a proxy's latest sessions, which it writes to its board a moment after each request."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._sessions: dict[str, _Session] = {}
        self._lock = threading.Lock()
        self._writer: WriteBehind | None = None

    def add(self, event: Event) -> None:
        """Count a request, and have the board written soon."""
        with self._lock:
            session = self._sessions.pop(event.session, _Session())
            if event.main and not session.conversation and not event.shadow and (earlier := self._earlier(event)):
                session.totals, session.collected = session.totals + earlier.totals, earlier.collected
            session.add(event)
            self._sessions[event.session] = session
            if len(self._sessions) > _MAX_SESSIONS:
                del self._sessions[next(iter(self._sessions))]
        if self._writer:
            self._writer.wake()

    @contextmanager
    def beside(self, entry: Path) -> Iterator[None]:
        """Keep the board beside this entry of a running proxy up to date, until the block ends."""
        self._writer = WriteBehind("sessions", partial(self._update, entry))
        try:
            yield
        finally:
            self._writer.close()
            self._leave(entry)

    def _earlier(self, event: Event) -> _Session | None:
        """The latest session that this conversation was in, in any proxy of the home."""
        known = [each for each in self._sessions.values() if each.conversation == event.conversation]
        for _, shown in all_sessions(self._home) if event.call > 1 else ():
            if shown.get("conversation") == event.conversation:
                with suppress(msgspec.ValidationError):  # a later release wrote it
                    known.append(msgspec.convert(shown, _Session))
        return max([each for each in known if not each.shadow], key=lambda each: each.time, default=None)

    def _board(self) -> _Board:
        with self._lock:
            return {name: session.shown() for name, session in self._sessions.items()}

    def _update(self, entry: Path) -> None:
        assert self._writer
        _write(self._board(), board_path(entry), entry)
        self._writer.rest(_PAUSE)

    def _leave(self, entry: Path) -> None:
        """Add our sessions to those of the proxies that have ended, and keep the latest."""
        if not (own := {name: session for name, session in self._board().items() if session["conversation"]}):
            return
        path = ended_board_path(self._home)
        by_time = sorted((read_board(path) | own).items(), key=lambda item: item[1]["time"])
        _write(dict(by_time[-_MAX_SESSIONS:]), path, entry)
        known = {told_path(self._home, session.get("conversation", "")) for _, session in all_sessions(self._home)}
        with suppress(OSError):
            for told in set(path.parent.glob(told_path(self._home, "*").name)) - known:
                told.unlink()


def _write(board: _Board, path: Path, entry: Path) -> None:
    draft = entry.with_suffix(".draft")
    with suppress(OSError):
        with open(draft, "w", opener=private_opener) as file:
            file.write(json.dumps({"format": FORMAT, "sessions": board}))
        draft.replace(path)
