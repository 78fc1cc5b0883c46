"""Reading one file, in whichever format its content shows."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

from pager.core.projects import project_name
from traces import opencode_storage
from traces.formats import FORMATS, flows, gemini_cli
from traces.modes import Modes, inherit, modes_of, parent_file
from traces.records import NotATrace, objects, records
from traces.steps import NOT_RECORDED
from traces.trace import Trace

__all__ = ["NotATrace", "contents", "parent_modes", "parse", "read", "repeats"]

_BUFFER = 1 << 18  # lines are long
_RECORDS_TO_TELL = 1000
_DECORATION = re.compile(r"^.*[/\\]|(?:\.(?:jsonl?|ndjson|traj|har|flows?|mitm|db|gz))+$", re.IGNORECASE)
_TOOL_USE = re.compile(rb'"type":\s*"tool_use"')
_NO_RESULTS = "it has tool calls but no tool results, and those are what gets paged. Use a record that keeps them"


def read(path: Path) -> list[Trace]:
    """The conversations of a file. A session in which the model was never called has none."""
    traces = _read_file(path)
    if any(trace.agent for trace in traces):
        inherit(traces, parent_modes(path))
    for trace in traces:
        if trace.format == gemini_cli.NAME:
            trace.folder = gemini_cli.folder_of(path)
            trace.project = project_name(trace.folder)
    return traces


def contents(path: Path) -> bytes:
    """The bytes to give to `parse`: the file's own, unless it is only the way to sessions that opencode has stored."""
    stored = opencode_storage.exports(path, Counter())
    return b"\n".join(stored) if stored else path.read_bytes()


def parse(name: str, data: bytes, modes: Modes = ()) -> list[Trace]:
    """Like `read`, for the bytes of a file that is somewhere else. `modes` are its `parent_modes`."""
    traces = _read(name, io.BytesIO(data))
    inherit(traces, modes)
    return traces


def parent_modes(path: Path) -> Modes:
    """For a subagent's file, the modes of the session that started it. Empty if they can't be known."""
    try:
        parent = parent_file(path)
        return _modes_in(parent, parent.stat().st_mtime_ns) if parent else ()
    except (OSError, NotATrace):
        return ()


def repeats(files: Iterable[Iterable[str]]) -> Iterator[frozenset[str]]:
    """Given the call ids of each file, those of each that an earlier file also has.

    A resumed or forked session copies calls into its own file. They are its history, but were billed only once.
    """
    seen: set[str] = set()
    for file in files:
        ids = frozenset(file) - {""}
        yield ids & seen
        seen |= ids


@lru_cache(maxsize=8)  # a session may have hundreds of subagents
def _modes_in(path: Path, _written: int) -> Modes:
    return modes_of(_read_file(path))


def _read_file(path: Path) -> list[Trace]:
    warnings: Counter[str] = Counter()
    try:
        if stored := opencode_storage.exports(path, warnings):
            return _checked(str(path), _read_records(str(path), iter(stored), warnings), warnings)
        with path.open("rb", _BUFFER) as file:
            return _read(str(path), file if file.seekable() else io.BytesIO(file.read()))
    except OSError as error:
        raise NotATrace(f"Can't read {path}: {error.strerror or error}.") from error


def _read(name: str, file: BinaryIO) -> list[Trace]:
    warnings: Counter[str] = Counter()
    if flow_file := flows.flow_file(file):
        traces = flows.read_flow_file(_DECORATION.sub("", name), flow_file, warnings)
    else:
        traces = _read_records(name, records(name, file, warnings), warnings)
    return _checked(name, traces, warnings)


def _read_records(name: str, rest: Iterator[bytes], warnings: Counter[str]) -> list[Trace]:
    head = []
    for record in islice(rest, _RECORDS_TO_TELL):
        head.append(record)
        candidates = (known for value in objects([record], Counter()) for known in FORMATS if known.recognises(value))
        if found := next(candidates, None):
            return found.read(_DECORATION.sub("", name), chain(head, rest), warnings)
    if any(map(_TOOL_USE.search, head)) and not any(b"tool_result" in record for record in head):
        raise NotATrace.because(name, _NO_RESULTS)  # as Cursor's, which no reader could make use of
    names = ", ".join(known.NAME for known in FORMATS)
    raise NotATrace.because(name, f"its JSON is in none of the known formats ({names})")


def _checked(name: str, found: list[Trace], warnings: Counter[str]) -> list[Trace]:
    """Those with calls, the first of them with the file's warnings. Raises if the file is of no use."""
    traces = [trace for trace in found if trace.calls]
    if _lack_results(traces):
        raise NotATrace.because(name, _NO_RESULTS)
    if traces:
        traces[0].warnings.update(warnings)
    elif warnings:
        counts = ", ".join(f"{what}: {count}" for what, count in warnings.items())
        raise NotATrace.because(name, f"it holds no call that can be read ({counts})")
    return traces


def _lack_results(traces: list[Trace]) -> bool:
    """Whether not one tool result was recorded. A single call without its result may just have been interrupted."""
    messages = (message for trace in traces for call in trace.calls for message in call.added)
    results = (block for message in messages for block in message["content"] if block["type"] == "tool_result")
    are_missing = [result.get("content") == NOT_RECORDED for result in results]
    return len(are_missing) > 1 and all(are_missing)
