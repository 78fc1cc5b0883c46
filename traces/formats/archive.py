"""The files of a store's archive. They have no preamble, no thinking, and no usage of the unpaged history."""

from collections import Counter
from collections.abc import Iterable

from pager.core.plain import Json
from pager.core.projects import project_name
from pager.dialects import rawjson
from pager.dialects.known import DIALECTS
from pager.dialects.messages import Messages
from pager.store.archive import FORMAT, MARK, Header
from traces.fields import blocks, seconds
from traces.formats import openai
from traces.formats.capture import without_our_calls
from traces.records import NotATrace, dig, objects, shaped
from traces.steps import Mark, Recorder, Step, to_calls
from traces.trace import Trace

NAME = "archive"


def recognises(record: Json) -> bool:
    return MARK in record


def read(name: str, records: Iterable[bytes], warnings: Counter[str]) -> list[Trace]:
    """Several files may have been joined into one."""
    readers: list[_Reader] = []
    for record in objects(records, warnings):
        if MARK not in record and readers:
            readers[-1].take(record)
        elif header := shaped(record, Header, warnings):
            if header.format > FORMAT:
                raise NotATrace(f"{name} was archived by a newer ctxpager. Upgrade to read it.")
            readers.append(_Reader(header, warnings))
    return [reader.trace(name if len(readers) == 1 else f"{name}/{number}") for number, reader in enumerate(readers, 1)]


class _Reader:
    """Makes the steps of one conversation, whose lines come after those that they follow."""

    def __init__(self, header: Header, warnings: Counter[str]) -> None:
        self._header, self._warnings = header, warnings
        self._recorder = Recorder()
        self._places: dict[str, tuple[Mark, Json]] = {}  # by head, with the call that was made there
        self._ours: set[str] = set()  # the ids of calls to our tools

    def take(self, entry: Json) -> None:
        if not entry.get("head"):
            return
        recorder, (mark, call) = self._recorder, self._places.get(str(entry.get("parent")), (None, {}))
        if mark:
            recorder.go_back(mark)
        else:
            recorder.go_to(None)
        content = self._content(entry)
        if entry.get("role") != "assistant":
            recorder.pending += [block for block in content if block.get("tool_use_id") not in self._ours]
        else:
            reply, ours = without_our_calls(content)
            self._ours.update(ours)
            if reply:
                recorder.add(Step(reply=reply, time=seconds(dig(call, "time")), model=str(dig(call, "model") or "")))
        self._places[str(entry["head"])] = recorder.mark(), entry.get("call") or {}

    def trace(self, name: str) -> Trace:
        header, steps = self._header, _in_order_of_time(self._recorder.steps, self._header.started)
        for step in steps[1:]:
            step.compacted = step.parent is None
        trace = Trace(name, NAME, [], project_name(header.project), header.session, header.agent, folder=header.project)
        trace.provider = "" if header.dialect == Messages.name else openai.PROVIDER
        trace.calls = to_calls(steps, trace.warnings)
        return trace

    def _content(self, entry: Json) -> list[Json]:
        content, dialect = entry.get("content"), self._header.dialect
        if dialect != Messages.name and isinstance(content, list):
            items = [DIALECTS.named(dialect).block(rawjson.dump(item)) for item in content if isinstance(item, dict)]
            content = [block for item in items for block in openai.as_blocks(item)]
        return blocks(content, self._warnings)


def _in_order_of_time(steps: list[Step], started: float) -> list[Step]:
    """No step comes before its parent. One whose time is unknown, since it was imported, follows that at once."""
    times: dict[Step | None, float] = {None: started}
    for step in steps:
        step.time = times[step] = max(step.time or 0, times[step.parent])
    return sorted(steps, key=times.__getitem__)
