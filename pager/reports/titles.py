"""What a conversation is called in a list: the title that its agent gave it, or else its first prompt.

No title is stored. It is read from the agent's own files, so it follows a `/rename`, and the prompt comes from the
stored messages, so what `forget` has erased is gone here too.
"""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from pager.core.formatting import printable, shortened
from pager.dialects.known import DIALECTS
from pager.home.folder import expanded
from pager.memory.reading import Reader
from pager.memory.turns import typed
from pager.reports.inventory import Inventory, Listed
from pager.store.transaction import Transaction

_LONGEST = 200  # characters
_TAIL = 64 * 1024  # bytes of a transcript. Claude Code repeats the title near the end, where its own list looks for it
_TURNS = 3  # that are searched for a prompt: the first may have begun with a summary or a notification


def titled(inventory: Inventory, listed: Sequence[Listed]) -> list[Listed]:
    """The same conversations, each with its `title`. That is one printable line, and empty if nothing is known."""
    agents = _AgentsTitles()

    def name_all(transaction: Transaction) -> list[Listed]:
        titles = [agents.of(each) or _first_prompt(transaction, each) for each in listed]
        return [each._replace(title=_one_line(title)) for each, title in zip(listed, titles, strict=True)]

    return inventory.read(name_all) or list(listed)


class _AgentsTitles:
    """The titles that Claude Code and Codex keep on this machine."""

    def of(self, listed: Listed) -> str:
        if listed.conversation.agent:  # its session's title is that of the main agent's work
            return ""
        titles = (self._of_claude_code(session) or self._of_codex.get(session) for session in listed.sessions)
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
    """The objects on those lines of a file that contain these bytes. What can't be read is passed over."""
    lines: Iterable[bytes] = ()
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(path.stat().st_size - tail, 0) if tail else 0)
        lines = [line for line in file if containing in line]
    for line in lines:
        with suppress(ValueError, RecursionError):
            if isinstance(record := json.loads(line), dict):
                yield record


def _first_prompt(transaction: Transaction, listed: Listed) -> str:
    reader = Reader(transaction, DIALECTS.named)
    if not (journal := reader.journal(listed.id)) or not journal.sizes:
        return _first_message(transaction, listed)
    for turn in range(1, min(len(journal.sizes), _TURNS) + 1):
        for part in reader.parts(listed.id, turn):
            passage = reader.passage(listed.id, turn, part) if part.kind == "request" else None
            if passage and (prompt := typed(passage.said)):
                return prompt
    return ""


def _first_message(transaction: Transaction, listed: Listed) -> str:
    """For a conversation in which no turn has been recorded yet."""
    links = transaction.links(listed.id)
    tip = min(links.keys() - {link.parent for link in links.values()}, default=b"")
    dialect = DIALECTS.at(listed.summary.path)
    prompts = [wires for role, wires in transaction.history(listed.id, tip) if role == "user"]
    return next(filter(None, (typed([dialect.block(wire) for wire in wires]) for wires in prompts)), "")


def _one_line(text: str) -> str:
    return shortened(printable(" ".join(text.split(maxsplit=_LONGEST)[:_LONGEST])), _LONGEST)
