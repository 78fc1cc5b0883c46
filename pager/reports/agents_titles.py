"""The titles that agents keep in their own files. Whatever is missing or damaged there is passed over."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from pager.home.folder import expanded

_TAIL = 64 * 1024  # bytes of a transcript. Claude Code repeats the title near the end, where its own list looks for it


class AgentsTitles:
    """The titles that Claude Code and Codex keep on this machine."""

    def of(self, sessions: Iterable[str]) -> str:
        """That of the first of these sessions that has one."""
        titles = (self._of_claude_code(session) or self._of_codex.get(session) for session in sessions)
        return next(filter(None, titles), "")

    def _of_claude_code(self, session: str) -> str:
        """A title of the user's choice outranks the one that the model wrote."""
        path = self._transcripts.get(session)
        records = list(_records(path, b'Title"', _TAIL)) if path else []
        titles = [record.get(key) for key in ("customTitle", "aiTitle") for record in reversed(records)]
        return next((title for title in titles if title and isinstance(title, str)), "")

    @cached_property
    def _transcripts(self) -> dict[str, Path]:
        folder = expanded(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude")
        return {path.stem: path for path in folder.glob("projects/*/*.jsonl")}

    @cached_property
    def _of_codex(self) -> dict[str, str]:
        index = expanded(os.environ.get("CODEX_HOME") or "~/.codex") / "session_index.jsonl"
        return {str(each.get("id")): str(each.get("thread_name") or "") for each in _records(index, b"thread_name")}


def _records(path: Path, containing: bytes, tail: int | None = None) -> Iterator[dict[str, Any]]:
    """The objects on those lines of a file that contain these bytes."""
    lines: Iterable[bytes] = ()
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(path.stat().st_size - tail, 0) if tail else 0)
        lines = [line for line in file if containing in line]
    for line in lines:
        with suppress(ValueError, RecursionError):
            if isinstance(record := json.loads(line), dict):
                yield record
