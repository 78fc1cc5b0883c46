"""50 users and 200 conversations on three replicas, while replicas are killed and the database is restarted.

python -m benchmarks.team_soak [MINUTES]

Each request goes to a replica that is drawn at random. All users have the same sessions, prompts and tool ids. Only a
line in each result tells whose it is, and the model now and then searches its pages for such lines. It fails if a view
changes other than by a collection, if a page that has left is not stored, or if a user sees another's line.
One replica is never killed, so that its memory can be followed.
"""

import json
import re
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import cache
from http.client import HTTPConnection, HTTPException
from itertools import count
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from benchmarks.store_kills import Views, blocks_of, results_in, stored_results
from benchmarks.store_soak import resident
from pager.core.plain import Preamble
from pager.doctor.standin import Rejected, StandIn
from pager.doctor.standin.client import Client
from pager.store.opening import open_storage
from pager.store.users import add_user
from replay.demo.model import RECALL, ScriptedModel
from tests.support.postgres import Postgres
from tests.support.programs import Serving, log_of
from traces.generate import generate

REPLICAS, USERS, WINDOWS, CALLS = 3, 50, 4, 120
OPTIONS = ("--replay-clock", "--max-context", "60000")
PAUSE = 20  # seconds between one conversation's calls, on average
KILL_EVERY, RESTART_EVERY, DOWN_FOR = 40, 170, 8  # seconds
SEARCH_EVERY = 10  # calls
MEMORY_LIMIT = 400  # MB
OWNER = re.compile(r"property of (user\d+)")

generated = cache(generate)
by_name = {}  # each conversation, by its first system block


class Gateway:
    """The replicas, each with a home of its own."""

    def __init__(self, folder, upstream, store):
        self.folders = [folder / str(number) for number in range(REPLICAS)]
        self._upstream, self._store = upstream, store
        self.replicas = [self._start(number) for number in range(REPLICAS)]

    def replace(self, number):
        self.replicas[number].process.kill()
        self.replicas[number].process.communicate()
        self.replicas[number] = self._start(number)

    def close(self):
        for replica in self.replicas:
            replica.process.kill()

    def _start(self, number):
        self.folders[number].mkdir(exist_ok=True)
        return Serving(self.folders[number], self._upstream, *OPTIONS, CTXPAGER_STORE=self._store)


class Conversation(Client):
    """A client that retries, and the model that answers it."""

    def __init__(self, gateway, user, token, trace, random):
        first, self.name = trace.calls[0], f"{user} {trace.session}"
        preamble = Preamble([{"type": "text", "text": self.name}, *first.preamble.system], first.preamble.tools)
        super().__init__("http://127.0.0.1", first.model, preamble, trace.session)
        self.headers["x-ctxpager-token"] = token
        self.gateway, self.user, self.random = gateway, user, random
        self.script, self.views, self.tally, self.errors = ScriptedModel(), Views(), Counter(), []
        self.results, self.searches = {}, False
        by_name[self.name] = self

    def owned(self, messages):
        """With the owner's line in each result, and no thinking that the stand-in has not signed."""
        messages = json.loads(json.dumps(messages))
        for message in messages:
            message["content"] = [block for block in message["content"] if block["type"] != "thinking"]
            for call, result in results_in(message["content"]).items():
                if isinstance(result["content"], str):
                    result["content"] += f"\nThis is the property of {self.user}."
                self.results[call] = result
        return messages

    def post(self, body, now):
        while True:
            self._connection = HTTPConnection("127.0.0.1", self.random.choice(self.gateway.replicas).port, timeout=120)
            try:
                reply = super().post(body, now)
            except (OSError, HTTPException):
                reply = None
            except Rejected as error:
                if error.status != 503:
                    raise
                self.tally["told to try again"] += 1
                reply = None
            self._connection.close()
            self.tally["requests" if reply else "retries"] += 1
            if reply:
                return reply
            time.sleep(0.5)

    def answer(self, request):
        try:
            self.views.add(self.results, blocks_of(request))
        except AssertionError as error:
            self.errors.append(str(error)[:400])
        if others := set(OWNER.findall(json.dumps(request["messages"]))) - {self.user}:
            self.errors.append(f"{self.user} saw a page of {others}")
        if self.searches and self.views.out:
            self.searches = False
            self.tally["searches"] += 1
            search = {"query": "This is the property of"}
            return [{"type": "tool_use", "id": f"toolu_search{len(self.history)}", "name": RECALL, "input": search}]
        return self.script(request)


class Window:
    """One conversation after another. The first is met half way, as on a gateway that has been running."""

    def __init__(self, gateway, user, token, number):
        self.random = Random(f"{user} {number}")
        self._about, self._seeds = (gateway, user, token), count(number, WINDOWS)
        self._begin(at=self.random.randrange(CALLS))

    def converse(self, deadline):
        while True:
            talk = self._talk
            for call in self._calls:
                time.sleep(min(self.random.uniform(0, 2 * PAUSE), max(deadline - time.monotonic(), 0)))
                if time.monotonic() >= deadline:
                    return
                talk.script.cue(call.reply)
                talk.searches = self.random.randrange(SEARCH_EVERY) == 0
                talk.say(talk.owned(call.added), call.time)
            self._begin(at=0)

    def _begin(self, at):
        trace = generated(CALLS, next(self._seeds))
        talk = Conversation(*self._about, trace, self.random)
        for call in trace.calls[:at]:
            talk.history += talk.owned([*call.added, {"role": "assistant", "content": call.reply}])
        self._talk, self._calls = talk, trace.calls[at:]


def make_trouble(gateway, postgres, api, deadline):
    """Until the deadline. Returns what was done, and the replicas' memory at the end of each minute."""
    start, done, memory = time.monotonic(), Counter(), []
    while (now := time.monotonic()) < deadline or len(memory) < round((deadline - start) / 60):
        api.received.clear()
        if now - start >= 60 * (len(memory) + 1):
            memory.append([resident(replica) for replica in gateway.replicas])
        elif now - start >= RESTART_EVERY * (done["restarts"] + 1):
            postgres.stop(crash=done["restarts"] % 2 == 1)
            time.sleep(DOWN_FOR)
            postgres.start()
            done["restarts"] += 1
        elif now - start >= KILL_EVERY * (done["kills"] + 1):
            gateway.replace(1 + done["kills"] % (REPLICAS - 1))
            done["kills"] += 1
        time.sleep(0.5)
    return done, memory


def run(folder, minutes):
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres(durable=True))
        with closing(open_storage(folder, postgres.url)) as storage:
            tokens = {f"user{number}": add_user(storage, f"user{number}") for number in range(USERS)}
        api = stack.enter_context(StandIn(lambda request: by_name[request["system"][1]["text"]].answer(request)))
        gateway = stack.enter_context(closing(Gateway(folder, api.url, postgres.url)))
        windows = [Window(gateway, *user, number) for user in tokens.items() for number in range(WINDOWS)]
        deadline = time.monotonic() + 60 * minutes
        with ThreadPoolExecutor(len(windows)) as threads:
            running = [threads.submit(window.converse, deadline) for window in windows]
            done, memory = make_trouble(gateway, postgres, api, deadline)
        stored = {user: stored_results(folder, postgres.url, user) for user in tokens}
    talks = by_name.values()
    errors = [repr(each.exception())[:400] for each in running if each.exception()]
    errors += [error for talk in talks for error in talk.errors]
    errors += [entry for replica in gateway.replicas for entry in log_of(replica.home) if entry["level"] == "error"]
    return {
        **done,
        **sum([talk.tally for talk in talks], Counter()),
        "conversations": len(talks),
        "collections": sum(talk.views.collections for talk in talks),
        "recalls": sum(len(talk.script.faults) for talk in talks),
        "pages out": sum(len(talk.views.out) for talk in talks),
        "lost": sum(stored[talk.user].get(call) != page for talk in talks for call, page in talk.views.out.items()),
        "errors": errors,
        "resident_mb_by_minute": memory,
    }


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        print(json.dumps(result := run(Path(temporary), int(sys.argv[1]) if sys.argv[1:] else 10)))
    sys.exit(bool(result["errors"] or result["lost"] or max(map(max, result["resident_mb_by_minute"])) > MEMORY_LIMIT))
