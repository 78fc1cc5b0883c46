"""Reading one file, in whichever format its content shows."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

from traces.formats import FORMATS
from traces.modes import Modes, inherit, modes_of, parent_file
from traces.records import NotATrace, objects, records
from traces.trace import Trace

__all__ = ["NotATrace", "parent_modes", "parse", "read", "repeats"]

_BUFFER = 1 << 18  # lines are long
_RECORDS_TO_TELL = 1000
_DECORATION = re.compile(r"^.*[/\\]|(?:\.(?:jsonl?|ndjson|traj|gz))+$", re.IGNORECASE)


def read(path: Path) -> list[Trace]:
    """The conversations of a file. A session in which the model was never called has none."""
    traces = _read_file(path)
    if any(trace.agent for trace in traces):
        inherit(traces, parent_modes(path))
    return traces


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
    try:
        with path.open("rb", _BUFFER) as file:
            return _read(str(path), file if file.seekable() else io.BytesIO(file.read()))
    except OSError as error:
        raise NotATrace(f"Can't read {path}: {error.strerror or error}.") from error


def _read(name: str, file: BinaryIO) -> list[Trace]:
    warnings: Counter[str] = Counter()
    rest = records(name, file, warnings)
    head = []
    for record in islice(rest, _RECORDS_TO_TELL):
        head.append(record)
        candidates = (known for value in objects([record], Counter()) for known in FORMATS if known.recognises(value))
        if found := next(candidates, None):
            break
    else:
        names = ", ".join(known.NAME for known in FORMATS)
        raise NotATrace.because(name, f"its JSON is in none of the known formats ({names})")
    traces = [trace for trace in found.read(_DECORATION.sub("", name), chain(head, rest), warnings) if trace.calls]
    if traces:
        traces[0].warnings.update(warnings)
    elif warnings:
        counts = ", ".join(f"{what}: {count}" for what, count in warnings.items())
        raise NotATrace.because(name, f"it holds no call that can be read ({counts})")
    return traces
