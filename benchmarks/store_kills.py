"""Kill a real proxy at random moments, and see that no page is lost and no view changed.

python -m benchmarks.store_kills [KILLS]
"""

import json
import sys
import threading
from collections import Counter
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from itertools import count, pairwise, zip_longest
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from pager.doctor.standin import StandIn
from pager.doctor.standin.client import Client
from pager.store.lmdb.folder import Folder
from pager.store.lmdb.salvage import check
from pager.store.messages import MessageRecord
from pager.store.opening import open_storage
from replay.demo.model import ScriptedModel
from tests.support.programs import Serving
from traces.fields import unmarked
from traces.generate import generate

OPTIONS = ("--replay-clock", "--policy", "frugal", "--max-context", "30000")  # so that it collects often
LONGEST_LIFE = 0.6  # seconds


def blocks_of(request):
    return [unmarked(block) for message in request["messages"] for block in message["content"]]


def results_in(blocks):
    return {block["tool_use_id"]: block for block in blocks if block["type"] == "tool_result"}


def stored_results(home, url="", user=""):
    with closing(open_storage(home, url)) as storage:
        messages = storage.for_user(user).read(lambda each: [*each.tables.scan("messages", MessageRecord)])
    return results_in(unmarked(json.loads(wire)) for _, message in messages for wire in message.blocks)


class Views:
    """What the upstream has been sent of one conversation."""

    def __init__(self):
        self.last, self.collections = [], 0
        self.out, self.folded = {}, set()  # the results that it lacks, and the ids of those whose calls left too

    def add(self, results, view):
        """Fails if the view has changed other than by a collection. `results` are those that the client sent."""
        shown = results_in(view)
        out = {call: result for call, result in results.items() if shown.get(call) != result}
        folded = out.keys() - shown.keys()  # the others are masked or cut, and may be folded later
        assert out.keys() >= self.out.keys() and folded >= self.folded, "a collection was undone"
        if view[: len(self.last)] != self.last:
            change = next((old, new) for old, new in zip_longest(self.last, view) if old != new)
            assert len(out) > len(self.out) or folded > self.folded, f"a view changed without a collection: {change}"
            self.collections += 1
        self.last, self.out, self.folded = view, out, folded


class Victim:
    """A proxy that is killed soon after each start."""

    def __init__(self, folder, api, seed):
        self.folder, self.api, self.random = folder, api, Random(seed)
        self.tally = Counter()
        self.left = {}  # the results that the upstream has been sent a request without
        self.start()

    def start(self):
        self.proxy = Serving(self.folder, self.api.url, *OPTIONS)
        self.timer = threading.Timer(self.random.uniform(0, LONGEST_LIFE), self.proxy.process.kill)
        self.timer.start()

    def bury(self):
        self.timer.join()
        self.proxy.process.communicate()
        self.tally["kills"] += 1
        assert not check(Folder(self.proxy.home / "store")).damage
        stored = stored_results(self.proxy.home)
        assert all(stored.get(call) == result for call, result in self.left.items()), "a page was lost"


class Retrying(Client):
    def __init__(self, victim, trace):
        super().__init__(victim.proxy.url, trace.calls[0].model, trace.calls[0].preamble, trace.session)
        self.victim = victim
        self.views = Views()

    def post(self, body, now):
        sent, views, reply = blocks_of(json.loads(body)), [], None
        while reply is None:
            with suppress(OSError, HTTPException):
                reply = super().post(body, now)
            while self.victim.api.received:
                with suppress(ValueError):  # only a part of it arrived
                    views.append(blocks_of(self.victim.api.received.pop(0).json))
                    self.compare(results_in(sent), views[-1])
            if not reply:
                reply = None
                self.victim.bury()
                self.victim.start()
                self._connection.close()
                self._connection = HTTPConnection("127.0.0.1", self.victim.proxy.port, timeout=60)
        # Only a changed plan is synced, so a retry can meet a proxy that has not heard of it, and which collects.
        for first, second in pairwise(views):
            self.victim.tally["retries with the same view" if first == second else "retries that collected"] += 1
        self.victim.tally["requests"] += 1
        return reply

    def compare(self, results, view):
        before = self.views.collections
        self.views.add(results, view)
        self.victim.tally["collections"] += self.views.collections - before
        self.victim.left |= self.views.out


def run(folder, kills, seed=0):
    """The stand-in rejects any view that breaks the thinking, and that raises too."""
    with StandIn() as api:
        victim = Victim(folder, api, seed)
        try:
            for trace in (generate(150, seed + number) for number in count()):
                api.model = model = ScriptedModel()
                with Retrying(victim, trace) as client:
                    for call in trace.calls:
                        model.cue(call.reply)
                        client.say(call.added, call.time)
                        if victim.tally["kills"] >= kills and victim.left:
                            return victim.tally + Counter({"pages out": len(victim.left)})
        finally:
            victim.bury()


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        print(json.dumps(run(Path(temporary), int(sys.argv[1]) if sys.argv[1:] else 200)))
