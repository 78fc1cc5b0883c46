"""A project of 200,000 generated pages: what a turn record and a search take, and what indexing adds to a request.

python -m benchmarks.memory_speed [HOME]

A HOME keeps the store, which takes minutes to build, for the next run.
"""

import gc
import re
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.store_speed import show, timed
from pager.core.history import chain
from pager.dialects.known import DIALECTS
from pager.engine.state.records import Conversation
from pager.home.config import Config
from pager.memory import index
from pager.memory.journal import Sighting, record
from pager.memory.reading import Reader
from pager.reports.history import turn_record
from pager.service.service import Service
from pager.store.opening import open_storage
from tests.support.stores import DIALECT, name, requests, through
from traces.generate import generate

CONVERSATIONS, TURNS, CALLS = 1000, 20, 10
PROJECT = "/project"
RECALLING = Config.of({"memory": {"project_recall": True}, "store": {"max_megabytes": 0}})


def build(home):
    """Generated tool output, with a name added to each page that no other has."""
    results = [block for call in generate(1500).calls for message in call.added for block in message["content"]]
    texts = [block["content"] for block in results if isinstance(block.get("content"), str)]
    dice = Random(0)
    with closing(open_storage(home)) as storage:
        for number in range(CONVERSATIONS):
            history = []
            for turn in range(TURNS):
                chain(history, DIALECT.message("user", [DIALECT.text(f"Request {turn} of {number}")]))
                for page in range(turn * CALLS, (turn + 1) * CALLS):
                    call = DIALECT.tool_call(f"{number:012}{page:012}", "Read", {"file_path": f"/src/{page}.py"})
                    text = DIALECT.text(f"{dice.choice(texts)}\nonly_in_{number}_{page} = 1")
                    chain(history, DIALECT.message("assistant", [call]))
                    chain(history, DIALECT.message("user", [DIALECT.result(call.call_id, [text])]))
                chain(history, DIALECT.message("assistant", [DIALECT.text(f"Answer {turn} of {number}")]))
            about = Conversation(name(number), 0, 0, project=PROJECT)
            sighting = Sighting(about, DIALECT.name, history, {1: 1.8e9 + 3600 * number})
            storage.write(lambda transaction, sighting=sighting: record(transaction, sighting))
            index.complete(storage, DIALECTS.named, about.id)


def measure(home):
    dice, asker = Random(1), Conversation(name(CONVERSATIONS), 0, 0, project=PROJECT)
    with closing(Service(home, lambda _: None, RECALLING)) as service:
        storage = service.store.storage

        def turn(number):
            return storage.read(lambda transaction: turn_record(Reader(transaction, DIALECTS.named), name(number), 7))

        def recall(query):
            return service.memory.recall(asker, "", query, 0, 0).text

        gc.freeze()  # as the proxy does
        print(f"{CONVERSATIONS * TURNS * CALLS:,} pages, in a store of {storage.database.folder.size() / 1e6:.0f} MB")
        print(f"{'':<44}{'n':>6}{'median':>10}{'max':>10}{'CPU med':>10}{'CPU max':>10}")
        turns = [timed(turn, dice.randrange(CONVERSATIONS)) for _ in range(100)]
        assert all(len(found.calls) == CALLS for found, _ in turns)
        show("a turn record by id", [took for _, took in turns])
        rare = [f"only_in_{dice.randrange(CONVERSATIONS)}_{dice.randrange(TURNS * CALLS)}" for _ in range(20)]
        found = [timed(recall, query) for query in rare]
        assert all(f"{query} = 1" in text for query, (text, _) in zip(rare, found, strict=True))
        show("a search for a name on one page", [took for _, took in found])
        for what, query in [
            ("a common word", "return"),
            ("a name that is nowhere", "no_such_identifier"),
            ("seven loose words", "Where does the Parser raise timeout errors"),
        ]:
            show(f"a search for {what}", [timed(recall, query)[1] for _ in range(9)])
        print(*re.findall(r"(?:VmHWM|RssAnon).*", Path("/proc/self/status").read_text()), sep="\n")


def added():
    """The same requests through two services in turn, with what is due written between them, as in real use."""
    times = {False: [], True: []}
    with ExitStack() as stack:
        services = {}
        for recalls in times:
            home, config = Path(stack.enter_context(TemporaryDirectory())), RECALLING if recalls else None
            service = Service(home, lambda _: None, config, replay_clock=True, folder=PROJECT)
            services[recalls] = stack.enter_context(closing(service))
        for number, call in enumerate(requests(generate(300))):
            for recalls in sorted(times, reverse=number % 2):
                times[recalls].append(timed(through, services[recalls], *call)[1])
                services[recalls].memory.flush()
    show("a request, without an index", times[False])
    show("a request, with one", times[True])
    print(f"Ratio of CPU medians: {median(t[1] for t in times[True]) / median(t[1] for t in times[False]):.2f}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        home = Path(sys.argv[1] if sys.argv[1:] else scratch)
        if (home / "store").exists():
            measure(home)
            added()
        else:
            build(home)
            subprocess.run([sys.executable, "-m", __spec__.name, home], check=True)  # with none of the build's memory
