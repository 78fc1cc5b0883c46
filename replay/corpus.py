"""Doing the same to every conversation of many files, with each call counted once.

A resumed or forked session copies calls into a new file. That is rare, and only shows once both files are read. So
every file is first taken to be new, and the few that turn out not to be are done again.
"""

import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import tee
from pathlib import Path

from pager.core.errors import UserError
from pager.dialects import rawjson
from pager.dialects.base import Undecodable
from replay.executor import Executor, Source
from traces.read import NotATrace, repeats
from traces.trace import Call, Trace

type Work[T] = Callable[[Trace, Collection[str]], T]
"""Given a trace and the ids of its calls that were billed in another."""


@dataclass(slots=True)
class _Done[T]:
    results: list[T] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)
    warnings: Counter[str] = field(default_factory=Counter)
    problem: str = ""


@dataclass
class Corpus:
    """What was wrong with the files is known after `map`."""

    files: Sequence[Path]
    executor: Executor
    on_file: Callable[[], None] = lambda: None
    on_start: Callable[[str], None] = lambda activity: None  # for one who goes through the files again
    skipped: list[str] = field(default_factory=list)  # a sentence for each file that is no trace
    warnings: Counter[str] = field(default_factory=Counter)

    def map[T](self, work: Work[T]) -> Iterator[T]:
        """The order depends on the files alone. Raises `UserError` if there is no conversation at all."""
        self.skipped, self.warnings, found = [], Counter(), False
        for done in self._each_file(partial(_do, work)):
            self.skipped += [done.problem] if done.problem else []
            self.warnings += done.warnings
            self.on_file()
            found |= bool(done.results)
            yield from done.results
        if not found:
            raise UserError(self._why_empty())

    def _each_file[T](self, work: Callable[[Source], _Done[T]]) -> Iterator[_Done[T]]:
        again = []
        first, same = tee(self.executor.map(work, [Source(path) for path in self.files]))
        for path, done, repeated in zip(self.files, first, repeats(done.calls for done in same), strict=True):
            if not repeated:
                yield done
            elif repeated.issuperset(done.calls):
                yield _Done(warnings=_repetitions(repeated))
            else:
                again.append(Source(path, repeated))
        yield from self.executor.map(work, again)

    def _why_empty(self) -> str:
        if not self.skipped:
            return "The model was never called in these traces. Name some in which it was."
        if others := len(self.skipped) - 1:
            return f"{self.skipped[0]} No other file has a conversation either, and {others} more can't be read."
        return self.skipped[0]


def _do[T](work: Work[T], source: Source) -> _Done[T]:
    done = _Done[T](warnings=_repetitions(source.repeated))
    try:
        for trace in source.traces():
            identities = [_identity(call) for call in trace.calls]
            done.calls += identities
            done.warnings += trace.warnings
            repeated = {call.id for call, name in zip(trace.calls, identities, strict=True) if name in source.repeated}
            repeated.update([call.id for call in trace.calls if call.inherited])
            if any(call.id not in repeated for call in trace.calls):
                done.results.append(work(trace, repeated))
    except NotATrace as error:
        return _Done(problem=str(error))
    except (Undecodable, RecursionError):
        return _Done(problem=str(NotATrace.too_deep(str(source.path))))
    return done


def _identity(call: Call) -> str:
    """Some gateways and converters number the calls of every file from 1, so an id is not enough."""
    if not call.id or call.inherited:
        return ""
    return f"{call.id} {zlib.crc32(rawjson.dump([call.added[-1], call.reply], sort=True)):x}"


def _repetitions(calls: Collection[str]) -> Counter[str]:
    return +Counter({"calls that an earlier file also has, counted once": len(calls)})
