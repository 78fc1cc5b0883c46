"""What a collection, a recall and a search take, in milliseconds of wall and of CPU time.

python -m benchmarks.store_speed
"""

import gc
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from pager.core.history import Caller
from pager.doctor.standin.client import request_body
from pager.doctor.standin.reading import encode
from pager.engine.pages.recall import Recall
from pager.engine.pages.table import PageTable
from pager.engine.plan.plan import NO_PLAN
from pager.service.service import Service
from tests.support.stores import DIALECT, requests, through
from traces.generate import generate

PAGES = 10_000


def timed(work, *arguments):
    wall, cpu = time.perf_counter(), time.thread_time()
    result = work(*arguments)
    return result, (1000 * (time.perf_counter() - wall), 1000 * (time.thread_time() - cpu))


def show(what, times):
    wall, cpu = zip(*times, strict=True)
    print(f"{what:<44}{len(times):>6}{median(wall):>10.2f}{max(wall):>10.2f}{median(cpu):>10.2f}{max(cpu):>10.2f}")


def collections():
    """The whole request, with its synced commit."""
    times = {False: [], True: []}
    with TemporaryDirectory() as home, closing(Service(Path(home), lambda _: None, replay_clock=True)) as service:
        gc.freeze()  # as the proxy does
        for seed in range(4):
            for call in requests(generate(400, seed)):
                transit, took = timed(through, service, *call)
                times[bool(transit.event.collection)].append(took)
    show("a request without a collection", times[False])
    show("a request with one", times[True])


def recalls():
    *_, (call, history) = generate(PAGES * 5 // 4).histories()
    request = DIALECT.decode(encode(request_body(call.model, call.preamble, history[:-1])), Caller(), None)
    table = PageTable(DIALECT)
    table.follow(request.history, NO_PLAN)
    assert len(table.entries) >= PAGES
    del table.entries[PAGES:]
    recall = Recall(table, lambda: iter(()), len(history))
    print(f"{PAGES:,} pages, {sum(len(e.result.text) + len(e.tool_call.text) for e in table.entries) / 1e6:.1f} MB")
    show("a recall by handle", [timed(recall.answer, {"page": entry.handle})[1] for entry in table.entries[::50]])
    oldest = max(table.entries[0].result.text.splitlines(), key=len)
    show("the first search, which finds nothing", [timed(recall.answer, {"query": "nowhere to be found"})[1]])
    for what, query in [
        ("a common word", "return"),
        ("a line of the oldest page", oldest),
        ("a name that is nowhere", "no_such_identifier"),
        ("words that are nowhere together", "Where does the Parser raise timeout errors"),
    ]:
        show(f"a search for {what}", [timed(recall.answer, {"query": query})[1] for _ in range(9)])


if __name__ == "__main__":
    print(f"{'':<44}{'n':>6}{'median':>10}{'max':>10}{'CPU med':>10}{'CPU max':>10}")
    collections()
    recalls()
