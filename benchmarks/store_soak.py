"""32 conversations at once on four proxies that share a store, and replace its file as it grows.

python -m benchmarks.store_soak [MINUTES]
"""

import json
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from benchmarks.store_kills import results_in, stored_results
from pager.core.plain import Preamble
from pager.doctor.standin import StandIn
from pager.doctor.standin.client import Client
from pager.store.lmdb.folder import Folder
from pager.store.lmdb.salvage import check
from replay.demo.model import ScriptedModel
from tests.support.programs import Serving, log_of
from traces.generate import generate

PROXIES, CONVERSATIONS = 4, 32
PAUSE = 2.5  # seconds between one conversation's calls, on average


def converse(url, models, slot, deadline):
    """One conversation after another. Returns the results that were sent."""
    random, sent = Random(slot), {}
    while True:
        trace = generate(random.randint(40, 160), random.getrandbits(32))
        first = trace.calls[0]
        models[trace.session] = model = ScriptedModel()
        preamble = Preamble([{"type": "text", "text": trace.session}, *first.preamble.system], first.preamble.tools)
        with Client(url, first.model, preamble, trace.session) as client:
            for call in trace.calls:
                time.sleep(random.uniform(0, 2 * PAUSE))
                if time.monotonic() > deadline:
                    return sent
                model.cue(call.reply)
                client.say(call.added, call.time)
                sent |= results_in(block for message in call.added for block in message["content"])


def resident(proxy):
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(proxy.process.pid)])) // 1000


def is_error(entry):
    """A request may carry a warning, as of the circuit breaker, which says nothing of the store."""
    if entry["event"] != "request":
        return entry["level"] != "info"
    return bool(entry.get("failures")) or entry["status"] != 200


def run(folder, minutes):
    models, memory = {}, []
    with ExitStack() as stack:
        api = stack.enter_context(StandIn(lambda request: models[request["system"][1]["text"]](request)))
        proxies = [stack.enter_context(Serving(folder, api.url, "--replay-clock")) for _ in range(PROXIES)]
        home, deadline = proxies[0].home, time.monotonic() + 60 * minutes
        threads = stack.enter_context(ThreadPoolExecutor(CONVERSATIONS))
        slots = [threads.submit(converse, proxies[n % PROXIES].url, models, n, deadline) for n in range(CONVERSATIONS)]
        for _ in range(minutes):
            for _ in range(60):
                time.sleep(1)
                api.received.clear()
            memory.append([resident(proxy) for proxy in proxies])
        sent = {call: result for slot in slots for call, result in slot.result().items()}
    stored, log = stored_results(home), log_of(home)
    return {
        "requests": sum(entry["event"] == "request" for entry in log),
        "collections": sum("collection" in entry for entry in log),
        "errors": list(filter(is_error, log)),
        "warnings": Counter(warning for entry in log for warning in entry.get("warnings", ())),
        "pages": len(sent),
        "lost": sum(stored.get(call) != result for call, result in sent.items()),
        "generations": Folder(home / "store").newest().number,
        "damage": check(Folder(home / "store")).damage,
        "resident_mb_by_minute": memory,
    }


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        print(json.dumps(result := run(Path(temporary), int(sys.argv[1]) if sys.argv[1:] else 10)))
    sys.exit(bool(result["errors"] or result["lost"] or result["damage"]))
