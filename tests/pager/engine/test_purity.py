"""The engine does no I/O and reads no clock, so that replay runs the very code that the proxy does."""

import sys
from types import SimpleNamespace

import pytest

from pager.core.history import Caller
from pager.core.models import bundled_models
from pager.dialects.messages import Messages
from pager.engine.engine import Engine
from pager.engine.planning.options import Options
from pager.engine.state.branch import Branch
from pager.engine.state.volatile import VolatileRecords
from policies import Decision
from tests.support.messages import TOOLS
from tests.support.paging import listing
from tests.support.tools import find, servers

OUTSIDE = {"time", "datetime", "_datetime", "posix", "nt", "io", "_io", "_socket", "select", "_random", "lmdb"}


def outside_calls(work):
    """The functions of the system that `work` calls, by whatever way."""
    called = set()

    def watch(_frame, event, function):
        if event == "c_call":
            holder = function.__self__
            module = function.__module__ or (holder if isinstance(holder, type) else type(holder)).__module__
            if module in OUTSIDE:
                called.add(f"{module}.{function.__name__}")

    sys.setprofile(watch)
    try:
        work()
    finally:
        sys.setprofile(None)
    return called


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("import time; time.monotonic()", "time.monotonic"),
        ("import datetime; datetime.date.today()", "datetime.today"),
        ("import os; os.stat('.')", "posix.stat"),
    ],
)
def test_the_watch_sees_a_clock_and_a_file(code, name):
    assert name in outside_calls(lambda: exec(code))


def test_a_conversation_with_every_kind_of_edit_touches_nothing_outside(agent):
    agent.wire.tools = [*TOOLS, *servers("tracker", "billing")]
    log = agent.wire.run("make", "\n".join(f"compiling unit {number}" for number in range(1000)))
    agent.turn(find("refund"), log, *[agent.wire.read(f"/{name}.py", listing(name)) for name in "abc"])
    agent.turn(agent.wire.recall(query="OUTPUT b"))
    agent.turn()
    dialect, edits = Messages(bundled_models()), set()
    policy = SimpleNamespace(decide=lambda moment: Decision(moment.pages))
    options = Options(retime="all", log_tokens=500, defer="all")
    engine, branch = Engine(dialect, VolatileRecords(), policy, bundled_models(), options), Branch(dialect)
    requests = [(dialect.decode(trip.body, Caller("session"), None), trip) for trip in agent.proxy.trips]

    def play():
        for request, trip in requests:
            step = engine.step(branch, request, trip.event.time)
            engine.settle(step, 200, dialect.reply(trip.response.body))
            edits.update(step.edits)

    assert outside_calls(play) == set()
    assert edits == {"pages", "cuts", "answers", "recall", "tools", "thinking", "marker", "lifetime"}
