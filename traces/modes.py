"""Auto mode across files. A subagent with a file of its own runs in the mode of its parent, which alone records it."""

from bisect import bisect_right
from collections.abc import Iterable
from pathlib import Path

from traces.trace import Trace

type Modes = tuple[tuple[float, bool], ...]
"""Each time at which a session's mode changed, in order, and whether it was auto mode from then on."""

_SUBAGENTS = "subagents"


def parent_file(path: Path) -> Path | None:
    """The transcript `SESSION.jsonl`, for a file under `SESSION/subagents`."""
    session = next((folder.parent for folder in path.absolute().parents if folder.name == _SUBAGENTS), None)
    if not session:
        return None
    files = [session.parent / f"{session.name}{suffix}" for suffix in (".jsonl", ".jsonl.gz")]
    return next(filter(Path.is_file, files), None)


def modes_of(traces: Iterable[Trace]) -> Modes:
    """Those of the main conversation among a file's traces."""
    changes: list[tuple[float, bool]] = []
    for call in (call for trace in traces if not trace.agent for call in trace.calls):
        if call.auto_mode is not None and (not changes or changes[-1][1] != call.auto_mode):
            changes.append((call.time, call.auto_mode))
    return tuple(changes)


def inherit(traces: Iterable[Trace], modes: Modes) -> None:
    """Give each subagent's call that records no mode the one that its parent had at the time."""
    if not modes:
        return
    for call in (call for trace in traces if trace.agent for call in trace.calls):
        if call.auto_mode is None:
            changes_so_far = bisect_right(modes, call.time, key=lambda change: change[0])
            call.auto_mode = modes[max(changes_so_far - 1, 0)][1]
