"""How each session is doing, kept by a proxy beside its entry, so that the status line need not open the store."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from pager.core.events import ROUTINE, Event
from pager.core.quotas import Quota
from pager.core.totals import Totals
from pager.core.write_behind import WriteBehind
from pager.home.folder import private_opener
from pager.home.running import FORMAT, board_path

_MAX_SESSIONS = 64
_PAUSE = 0.1  # seconds between writes


@dataclass
class _Session:
    """The sums of one session, and the state of its latest request."""

    time: float = 0.0
    totals: Totals = field(default_factory=Totals)
    context: int = 0  # of its own agent's latest call
    context_without: int = 0
    untouched: str = ""
    shadow: bool = False
    failures: list[str] = field(default_factory=list)  # of its latest request
    earlier_failures: int = 0
    warnings: list[str] = field(default_factory=list)
    quotas: dict[str, Quota] = field(default_factory=dict)

    def add(self, event: Event) -> None:
        self.time, self.totals = time.time(), self.totals + Totals.of(event)
        self.earlier_failures += len(self.failures)
        self.failures, self.quotas = event.failures, event.quotas or self.quotas
        if event.main:
            self.warnings = event.warnings
        if event.main and event.usage:
            self.context, self.shadow = Totals.of(event).context, bool(event.shadow)
            self.context_without = event.context_without or self.context_without
        if event.untouched not in ROUTINE and not event.counting:
            self.untouched = "" if self.context else event.untouched

    def shown(self) -> dict[str, Any]:
        fields = vars(self).copy()
        shown: dict[str, Any] = msgspec.to_builtins(msgspec.structs.asdict(fields.pop("totals").figures()) | fields)
        return shown


class SessionStatus:
    """The sums of a proxy's latest sessions, which it writes to a file a moment after each request."""

    def __init__(self) -> None:
        self._sessions: dict[str, _Session] = {}
        self._lock = threading.Lock()
        self._writer: WriteBehind | None = None

    def add(self, event: Event) -> None:
        """Count a request, and have the file written soon."""
        with self._lock:
            session = self._sessions[event.session] = self._sessions.pop(event.session, _Session())
            session.add(event)
            if len(self._sessions) > _MAX_SESSIONS:
                del self._sessions[next(iter(self._sessions))]
        if self._writer:
            self._writer.wake()

    @contextmanager
    def beside(self, entry: Path) -> Iterator[None]:
        """Keep the file beside this entry of a running proxy up to date, until the block ends."""
        self._writer = WriteBehind("sessions", partial(self._write, board_path(entry)))
        try:
            yield
        finally:
            self._writer.close()

    def _write(self, path: Path) -> None:
        assert self._writer
        with self._lock:
            sessions = {name: session.shown() for name, session in self._sessions.items()}
        draft = path.with_suffix(".draft")
        with suppress(OSError):
            with open(draft, "w", opener=private_opener) as file:
                file.write(json.dumps({"format": FORMAT, "sessions": sessions}))
            draft.replace(path)
        self._writer.rest(_PAUSE)
