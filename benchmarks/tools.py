"""Lazy tools on a set of real ones: what stays in the prompt, how often a search finds, and the time added.

python benchmarks/tools.py TOOLS.json QUERIES.jsonl

TOOLS.json is a list of definitions for the Messages API. Each line of QUERIES.jsonl has a `query`, and the `tools`
that would answer it. Everything goes through the service and its store, as in the proxy, but without sockets.
"""

import json
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from unittest import mock

from pager.doctor.standin.client import no_such_tool
from pager.engine.plan.wording import FIND_TOOLS
from pager.service.service import Service

DEFERRING, STUBBED = "claude-opus-5-6", "claude-opus-4-1"
HEADERS = {"x-ctxpager-session": "benchmark"}
OPENING = [{"role": "user", "content": "Hello."}]


class Client:
    def __init__(self, service, tools, model=DEFERRING):
        self.service, self.tools, self.model = service, tools, model
        self.times = []  # milliseconds of this thread's CPU, since the machine may be busy

    def send(self, messages):
        body = json.dumps({"model": self.model, "max_tokens": 9, "messages": messages, "tools": self.tools}).encode()
        started = time.thread_time()
        transit = self.service.begin("/v1/messages", HEADERS, body)
        self.times.append((time.thread_time() - started) * 1000)
        return json.loads(transit.body or body)

    def search(self, number, query):
        """Each on a branch of its own."""
        call = {"type": "tool_use", "id": f"toolu_{number}", "name": FIND_TOOLS, "input": {"query": query}}
        exchange = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [no_such_tool(call)]}]
        found = self.send(OPENING + exchange)["messages"][-1]["content"][0]["content"]
        return [block["tool_name"] for block in found] if isinstance(found, list) else []


def serving():
    home = tempfile.TemporaryDirectory()
    return closing(Service(Path(home.name), lambda event, home=home: None))


def size(tools):
    return len(json.dumps(tools, ensure_ascii=False, separators=(",", ":")).encode())


def prompts(tools):
    for label, model in (("deferred", DEFERRING), ("stubs", STUBBED)):
        with serving() as service:
            client, history = Client(service, tools, model), OPENING
            stays = size([tool for tool in client.send(history)["tools"] if not tool.get("defer_loading")])
            for number in range(100):
                history = [*history, {"role": "assistant", "content": "Yes."}, {"role": "user", "content": f"{number}"}]
                client.send(history)
        print(f"{label}: {stays:,} of {size(tools):,} bytes stay in the prompt ({stays / size(tools):.1%})")
        print(f"  ms added: first request {client.times[0]:.0f}, later ones {spread(client.times[1:])}")


def searches(label, tools, queries):
    with serving() as service:
        client = Client(service, tools)
        client.send(OPENING)
        started = time.process_time()
        client.search("first", "anything")
        preparing = time.process_time() - started
        hits = [bool(set(each["tools"]) & set(client.search(n, each["query"]))) for n, each in enumerate(queries)]
    shares = [f"{statistics.mean(part):.1%}" for part in (hits, hits[::2], hits[1::2])]
    print("{}: an answer in the top 10 for {} (odd lines {}, even lines {})".format(label, *shares))
    print(f"  ms added to a request with a search: {spread(client.times[2:])}; {preparing:.1f} s of CPU to prepare")


def spread(times):
    return f"median {statistics.median(times):.2f}, 95th percentile {statistics.quantiles(times, n=20)[-1]:.2f}"


def main(tools_file, queries_file):
    tools = json.loads(Path(tools_file).read_text("utf-8"))
    queries = [json.loads(line) for line in Path(queries_file).read_text("utf-8").splitlines()]
    print(f"{len(tools)} tools, {len(queries)} queries")
    with mock.patch("pager.service.service.installed_model", lambda: None):
        prompts(tools)
        searches("by words alone", tools, queries)
    with mock.patch("pager.search.tools.eager.PATIENCE", 600):  # so that a busy machine finds the same tools
        searches("as installed", tools, queries)


if __name__ == "__main__":
    main(*sys.argv[1:])
