"""The real proxy, while its store fails."""

import json
import os
import resource
import shutil
import signal
import time
from contextlib import closing

import pytest

from benchmarks import store_kills
from benchmarks.store_kills import blocks_of, results_in, stored_results
from pager.core.events import Event
from pager.doctor.standin.client import Client
from pager.store.store import Store
from replay.demo.model import RECALL, ScriptedModel
from tests.support.programs import CTXPAGER, Serving, execute, log_of, missing
from tests.support.stores import data_file, record
from traces.generate import generate

TRACE = generate(100, seed=2)


class Talk:
    """The stand-in rejects a view that breaks its thinking, and the client then raises."""

    def __init__(self, proxy, api):
        self.client = Client(proxy.url, TRACE.calls[0].model, TRACE.calls[0].preamble, TRACE.session)
        self.api, self.model, self.calls = api, ScriptedModel(), iter(TRACE.calls)

    def go_on(self, count):
        self.api.model = self.model
        for _, call in zip(range(count), self.calls, strict=False):
            self.model.cue(call.reply)
            self.client.say(call.added, call.time)
            self.now, self.reply = call.time, call.reply

    def to_the_end_of_the_turn(self):
        while any(block["type"] == "tool_use" for block in self.reply):
            self.go_on(1)

    def out(self):
        sent = results_in(blocks_of({"messages": self.client.history}))
        shown = results_in(blocks_of(self.api.received[-1].json))
        return {call: result for call, result in sent.items() if call not in shown}

    def recall(self, page):
        self.to_the_end_of_the_turn()
        replies = iter([{"type": "tool_use", "name": RECALL, "input": {"page": page}}, {"type": "text", "text": "OK"}])
        self.api.model = lambda _: [next(replies)]
        self.client.say([{"role": "user", "content": [{"type": "text", "text": "Look it up."}]}], self.now)
        return json.dumps(blocks_of(self.api.received[-1].json)[-1]["content"])


@pytest.fixture
def proxy(tmp_path, standin):
    with Serving(tmp_path, standin.url, *store_kills.OPTIONS) as proxy:
        yield proxy


@pytest.fixture
def talk(proxy, standin):
    talk = Talk(proxy, standin)
    with talk.client:
        talk.go_on(40)
        assert talk.out()
        yield talk


def failures(proxy):
    return " ".join(failure for entry in log_of(proxy.home) for failure in entry.get("failures", ()))


def wait_for_backlog(proxy):
    written = None
    while written != (written := data_file(proxy.home).stat().st_mtime_ns):
        time.sleep(1)


def test_kills_at_random_moments_lose_no_page_and_change_no_view(tmp_path):
    assert store_kills.run(tmp_path, kills=2, seed=2)["collections"]


def test_while_the_disk_refuses_writes_no_page_leaves_and_recall_works(proxy, talk):
    if not hasattr(resource, "prlimit"):
        pytest.skip("only Linux can limit another process")
    before = talk.out()
    page, result = next(iter(before.items()))
    resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    talk.go_on(25)
    assert json.dumps(result["content"])[1:-1] in talk.recall(page)
    assert talk.out() == before
    resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    talk.go_on(10)
    assert len(talk.out()) > len(before) and talk.out().items() <= stored_results(proxy.home).items()
    with closing(Store(proxy.home)) as store:  # the log could not be written either
        events = store.storage.database.read(lambda tables: [*tables.scan("events", Event)])
    assert any("the store can't be written" in failure for _, event in events for failure in event.failures)


def test_a_deleted_store_is_rebuilt_from_the_history(proxy, talk):
    page, result = next(iter(talk.out().items()))
    before = talk.out()
    wait_for_backlog(proxy)
    shutil.rmtree(proxy.home / "store")
    talk.go_on(10)
    assert talk.out().items() >= before.items()
    assert json.dumps(result["content"])[1:-1] in talk.recall(page)
    assert stored_results(proxy.home)[page] == result
    assert "the store was deleted" in failures(proxy)


def test_damage_under_a_running_proxy_changes_no_view(proxy, talk):
    before = talk.out()
    wait_for_backlog(proxy)  # a write that is under way could mend the damage
    path = data_file(proxy.home)
    with path.open("r+b") as file:
        file.write(bytes(8192))
    talk.go_on(10)
    assert talk.out().items() >= before.items() and stored_results(proxy.home).items() >= before.items()
    assert "the store was damaged" in failures(proxy)


def test_after_a_crash_the_next_proxy_checks_the_store(tmp_path, standin):
    with closing(Store(tmp_path / "home")) as store:
        store.commit(record(1, "a page"))
    with Serving(tmp_path, standin.url) as proxy:
        path = data_file(proxy.home)
        path.write_bytes(path.read_bytes().replace(b"\xffcp", b"\xffxx", 1))
        proxy.process.send_signal(signal.SIGABRT)
        proxy.process.wait()
    with Serving(tmp_path, standin.url):
        assert data_file(proxy.home) != path


def test_a_read_only_store_is_named_at_the_start_and_can_still_be_checked(tmp_path):
    as_a_user = [] if os.geteuid() else [shutil.which("setpriv") or missing("setpriv"), "--bounding-set=-dac_override"]
    with closing(Store(tmp_path)) as store:
        store.commit(record(1, "a page"))
    for path in (*(tmp_path / "store").iterdir(), tmp_path / "store"):
        path.chmod(0o500)
    result = execute(*as_a_user, *CTXPAGER, "serve", "--port", "0", "--home", tmp_path, folder=tmp_path)
    assert result.returncode == 1 and result.stderr.count("\n") == 1 and "Permission denied" in result.stderr
    assert execute(*as_a_user, *CTXPAGER, "check", "--home", tmp_path, folder=tmp_path).returncode == 0
