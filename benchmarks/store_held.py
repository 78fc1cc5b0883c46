"""What a store that another process holds adds to a request, through a real proxy that wants to collect.

python -m benchmarks.store_held
"""

import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.store_kills import OPTIONS
from pager.doctor.standin import StandIn
from pager.doctor.standin.client import Client
from replay.demo.model import ScriptedModel
from tests.support.programs import Serving, log_of
from tests.support.stores import HOLDERS, held
from traces.generate import generate

CALLS = 30  # before the store is held, and again while it is


def measure(lock):
    trace, model = generate(2 * CALLS, seed=2), ScriptedModel()
    with TemporaryDirectory() as folder, StandIn() as api, Serving(Path(folder), api.url, *OPTIONS) as proxy:
        api.model = model

        def play(calls):
            for call in calls:
                model.cue(call.reply)
                client.say(call.added, call.time)

        with Client(proxy.url, trace.calls[0].model, trace.calls[0].preamble, trace.session) as client:
            play(trace.calls[:CALLS])
            with held(proxy.home, lock):
                play(trace.calls[CALLS:])
        time.sleep(0.5)  # for the last line of the log
        requests = [entry for entry in log_of(proxy.home) if entry["event"] == "request"][CALLS:]
    added = [entry["added_ms"] for entry in requests]
    refused = sum(1 for entry in requests if entry.get("failures"))
    print(f"{lock:<8}{len(added):>10}{refused:>10}{median(added):>12.0f}{max(added):>12.0f}")


if __name__ == "__main__":
    print(f"{'lock':<8}{'requests':>10}{'refused':>10}{'median ms':>12}{'longest ms':>12}")
    for lock in HOLDERS:
        measure(lock)
