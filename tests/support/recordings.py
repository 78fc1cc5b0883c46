"""Traces for replay's tests: small ones written by hand, and generated ones with the stand-in's usage."""

import json
from dataclasses import dataclass, replace
from functools import cache

from click.testing import CliRunner

from pager.cli.main import main
from pager.core.cache import ONE_HOUR, Usage
from pager.core.models import bundled_models
from pager.doctor.standin import Api
from pager.doctor.standin.client import request_body
from pager.engine.planning.options import Options
from policies import Decision
from replay.simulation.bounds import bounds
from replay.simulation.play import Play
from replay.simulation.script import Setting, prepare
from traces.fields import text
from traces.formats import claude_code
from traces.generate import generate
from traces.trace import Call, Trace
from traces.write import transcript

MODEL = "claude-opus-5-6"  # dollars for a million: 4 uncached, 0.20 read, 5 and 8 written, 20 of output
PROSE = "The quick brown fox jumps over the lazy dog.\n" * 200


class Recording:
    """Each method that has the model reply makes one call."""

    def __init__(self, model=MODEL, preamble=None):
        self.trace = Trace("by hand", "test", [], "project", "session")
        self.model, self.preamble = model, preamble
        self._ttl, self._auto_mode = ONE_HOUR, None
        self._time, self._keep, self._pending, self._compacted = 1_790_000_000.0, 0, [text("Begin.")], False

    def prompt(self, words):
        self._pending = [*self._pending, text(words)]
        return self

    def wait(self, seconds):
        self._time += seconds
        return self

    def caching_for(self, seconds):
        self._ttl = seconds
        return self

    def in_auto_mode(self, auto_mode=True):
        self._auto_mode = auto_mode
        return self

    def compact(self):
        self._keep, self._pending, self._compacted = 0, [text("A summary.")], True
        return self

    def rewind(self, calls):
        self._keep, self._pending = self._keep - 2 * calls, [text("Rather this.")]
        return self

    def use(self, tool, output="Done.", usage=None, **arguments):
        name = f"toolu_{len(self.trace.calls)}"
        self._reply([{"type": "tool_use", "id": name, "name": tool, "input": arguments}], usage)
        self._pending = [{"type": "tool_result", "tool_use_id": name, "content": output}]
        return self

    def answer(self, words="Done.", usage=None):
        self._reply([text(words)], usage)
        self._pending = [text("Go on.")]
        return self

    def _reply(self, reply, usage):
        added, number = [{"role": "user", "content": self._pending}], f"msg_{len(self.trace.calls)}"
        self.trace.calls.append(
            Call(
                self._time,
                self.model,
                self._keep,
                added,
                reply,
                usage,
                self.preamble,
                self._compacted,
                number,
                self._ttl,
                self._auto_mode,
            )
        )
        self._time, self._keep, self._compacted = self._time + 10, self._keep + 2, False


def cached(read, written, output=10):
    return Usage(read=read, write_1h=written, output=output)


def cached_briefly(read, written, output=10):
    return Usage(read=read, write_5m=written, output=output)


def sharing(tokens):
    """A Claude Code transcript whose first call read a shared prefix of this size, and wrote 5,000 tokens more."""
    recording = Recording().answer(usage=cached(tokens, 5000))
    recording.trace.format = claude_code.NAME
    return recording


@dataclass(frozen=True)
class FoldAll:
    """At the start of each turn."""

    def decide(self, moment):
        return Decision(moment.pages if moment.turn_start else (), reason="test")


def script_of(trace, repeated=(), **setting):
    return prepare(trace, bundled_models(), Setting(**setting), repeated)


def played(trace, policy=None, **setting):
    """The runs without paging and with it."""
    script = script_of(trace, **setting)
    unpaged, _ = bounds(script)
    return unpaged, Play(script, policy or FoldAll(), Options(fold="all")).run(unpaged)


@cache
def billed(calls, seed=0, **traits):
    """A generated trace with the usage that the stand-in reports. It sizes text in its own way. Don't change it."""
    trace, api, made = generate(calls, seed, system_messages=False, **traits), Api(), []
    history = []
    for call in trace.calls:
        history[call.keep :] = call.added
        answer = api.answer(request_body(call.model, call.preamble, history), call.time, call.reply)
        history.append({"role": "assistant", "content": answer.content})
        made.append(replace(call, usage=answer.usage))
    return replace(trace, calls=made)


def save(trace, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(transcript(trace))
    return path


def ctxpager(*arguments, **variables):
    """In this process."""
    return CliRunner().invoke(
        main, list(map(str, arguments)), env={"COLUMNS": "80", **variables}, catch_exceptions=False
    )


def figures(*arguments, **variables):
    result = ctxpager(*arguments, "--json", **variables)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)
